"""How well each model orders loans and prices them. The gains by period, from `economy`, are shown here too."""

from pdbench.reporting.sections.performance import accuracy, calibration, explorer, ranking

SECTIONS = {
    "Ranking": ranking.blocks,
    "Loss and payout": accuracy.blocks,
    "Calibration": calibration.blocks,
    "Any fold or segment": explorer.blocks,
}
