"""How the models behave: under changed inputs, under refits, in their weak spots, and beside simpler ones."""

from pdbench.analyses.challenge import ladder, refits, sensitivity, shapes, weak_spots
from pdbench.analyses.challenge.decisions import Policy
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.trials import Trials

NOT_CHALLENGED = Kind("not_challenged", "A part of the challenge could not be done, and why.")
NO_SEARCH = "Weak spots were not sought: that takes `data.features` or `data.segments`, and enough defaults."


def challenge(review: Review) -> Evidence:
    trials = review.trials or Trials()
    policy = Policy.of(review)
    evidence = sensitivity.measure_changes(review, trials.changes, policy)
    evidence += shapes.judge_sweeps(review, trials.sweeps)
    evidence += refits.judge_refits(review, trials, policy)
    evidence += ladder.judge_ladder(review, trials.ladder)
    weak = weak_spots.find_weak_spots(review)
    evidence += weak or Evidence()
    not_done = [*trials.not_done, *([] if weak else [NO_SEARCH])]
    evidence.findings += [Finding(NOT_CHALLENGED, sentence, severity="note") for sentence in not_done]
    return evidence


ANALYSIS = Analysis(
    name="challenge",
    question="How does each model behave under stress and refitting, where is it weak, and would a simpler one do?",
    needs=[Need.OUTCOMES],
    tables=[
        sensitivity.SCENARIOS,
        sensitivity.SENSITIVITY,
        shapes.RESPONSES,
        shapes.SHAPES,
        refits.REFIT_LEADS,
        refits.LEADS,
        refits.PD_SPREAD,
        refits.COEFFICIENT_SPREAD,
        weak_spots.WEAK_SPOTS,
        ladder.LADDER,
    ],
    findings=[shapes.REVERSED, shapes.CLIFF_FOUND, refits.FRAGILE_LEAD, weak_spots.WEAK_SPOT, NOT_CHALLENGED],
    run=challenge,
)
