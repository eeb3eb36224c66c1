"""The term structures: how good they are at each horizon, and what they would provision."""

from pdbench.reporting.sections.lifetime import hazards, horizons, losses

SECTIONS = {"Lifetime PDs": horizons.blocks, "Expected loss": losses.blocks, "Hazard models": hazards.blocks}
BODY = {"decision": losses.cost_of_switching}
