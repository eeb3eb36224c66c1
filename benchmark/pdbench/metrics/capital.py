"""Risk weights of the Basel Committee's internal ratings-based approach (CRE31), for exposures not in default."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from pdbench.metrics.sample import Floats

CONFIDENCE = 0.999
CAPITAL_RATIO = 0.08
USUAL_MATURITY = 2.5


def risk_weights(
    pds: ArrayLike,
    lgd: ArrayLike,
    asset_class: str,
    *,
    maturity_years: float | None = None,
    sales_millions: float | None = None,
) -> Floats:
    """Return each loan's risk weight, as a share of its exposure, from one-year PDs that are already floored.

    >>> float(risk_weights(0.01, 0.45, "corporate").round(4))
    0.9232
    """
    pds = np.asarray(pds, float)
    correlation = _correlation(pds, asset_class, sales_millions)
    stressed = ndtr((ndtri(pds) + np.sqrt(correlation) * ndtri(CONFIDENCE)) / np.sqrt(1 - correlation))
    capital = np.asarray(lgd, float) * (stressed - pds)
    if asset_class == "corporate":
        slope = (0.11852 - 0.05478 * np.log(pds)) ** 2
        capital *= (1 + ((maturity_years or USUAL_MATURITY) - USUAL_MATURITY) * slope) / (1 - 1.5 * slope)
    return capital / CAPITAL_RATIO


def _correlation(pds: Floats, asset_class: str, sales_millions: float | None) -> Floats | float:
    def falling(safest: float, riskiest: float, pace: float) -> Floats:
        return safest + (riskiest - safest) * np.expm1(-pace * pds) / np.expm1(-pace)

    if asset_class == "corporate":
        sales = np.clip(sales_millions or 50, 5, 50)
        return falling(0.24, 0.12, 50) - 0.04 * (1 - (sales - 5) / 45)
    if asset_class == "retail_other":
        return falling(0.16, 0.03, 35)
    return {"retail_mortgage": 0.15, "retail_revolving": 0.04}[asset_class]
