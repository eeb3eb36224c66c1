"""What each supervisory text asks, what pdbench gives for it, and the tests of that. generate.py writes the page."""

from typing import NamedTuple

ECB = "tests/supervisors/test_ecb.py"
PRINTED = "tests/supervisors/test_printed_values.py"
IN_A_STUDY = "tests/supervisors/test_scale_and_long_run.py"
FORMULAS = "tests/backtests/test_formulas.py"
CALIBRATION = "tests/training/test_long_run_calibration.py"
AGREES = "Agrees"
NONE = "Has none"


class Requirement(NamedTuple):
    section: str
    asks: str
    output: str
    """A name in backticks is a table, a metric or a key of the config."""
    riskvalidation: str
    tests: dict[str, str]
    """Each test's file, by the test's name."""


REQUIREMENTS = {
    "The ECB's instructions": [
        Requirement(
            "2.3(b), 2.5.1, 2.5.2.1",
            "Customers not in default and with an exposure at the start, less outdated, transferred and deficient ones",
            "`ecb_process`",
            NONE,
            {"test_customers_are_counted_once_and_each_exclusion_under_its_first_reason": ECB},
        ),
        Requirement(
            "2.3(c), 2.5.2.2, 2.5.2.3",
            "The shares with an override and with a technical default, which is no default",
            "`ecb_process`",
            NONE,
            {"test_overrides_and_technical_defaults_are_shares_of_the_sample": ECB},
        ),
        Requirement(
            "2.5.3.1",
            "Jeffreys' test of the portfolio and of each grade, with exposure",
            "`ecb_grades`",
            AGREES,
            {"test_jeffreys_is_of_plain_counts_in_every_grade_with_its_exposure": ECB},
        ),
        Requirement(
            "2.5.4.1, annex 3.1",
            "AUC on the grades, with its variance, against a fixed initial value",
            "`ecb`, `ecb_samples`",
            AGREES,
            {
                "test_auc_is_of_the_grades_against_a_fixed_initial_value": ECB,
                "test_auc_on_grades_and_its_test_agree_with_riskvalidation": PRINTED,
            },
        ),
        Requirement(
            "2.5.1(h), 2.5.5.1",
            "A matrix of K grades by K + 3 ends, and its two bandwidths",
            "`ecb_migration`, `ecb`",
            "Agrees on the bandwidths",
            {"test_the_matrix_has_every_grade_and_three_further_ends": ECB},
        ),
        Requirement(
            "2.5.5.2",
            "A z-test of each cell against the next towards the diagonal",
            "`ecb_migration`",
            "Agrees where nobody defaults or leaves. It takes only K columns, so it drops them from a grade's count.",
            {
                "test_migration_z_tests_agree_with_riskvalidation_where_nobody_leaves": PRINTED,
                "test_z_tests_count_those_who_left_among_a_grades_customers": ECB,
            },
        ),
        Requirement(
            "2.5.5.3",
            "The Herfindahl index by customers and by exposure, and a test of the first",
            "`ecb`, `ecb_samples`",
            AGREES,
            {
                "test_concentration_is_tested_by_customers_given_by_exposure_and_said_to_have_no_power": ECB,
                "test_no_spread_of_customers_takes_the_herfindahl_test_below_its_lowest_p_value": PRINTED,
            },
        ),
    ],
    "The EBA's guidelines, the ECB's guide and the CRR": [
        Requirement(
            "EBA 69; guide 210",
            "No material part of a grade defaults at another rate than the rest",
            "`homogeneity`",
            NONE,
            {"test_a_planted_riskier_part_of_a_grade_is_confirmed_on_held_out_obligors_and_no_other": IN_A_STUDY},
        ),
        Requirement(
            "EBA 69; guide 211",
            "Grades differ in their default rates",
            "`heterogeneity`, `ordering`",
            "Has none. statsmodels agrees.",
            {
                "test_heterogeneity_gives_the_published_p_values_and_those_of_statsmodels": PRINTED,
                "test_neighbours_are_tested_and_those_that_are_alike_are_named": IN_A_STUDY,
            },
        ),
        Requirement(
            "EBA 206, 207",
            "How overridden exposures perform, and the model before and after overrides",
            "`overrides`, `override_effects`",
            "Has no test of overrides. scikit-learn gives the same differences.",
            {"test_overrides_are_judged_by_the_ratings_before_and_after": IN_A_STUDY},
        ),
        Requirement(
            "EBA 79, 81, 82, 84; guide 236(a); CRR 180(1)(a), (h)",
            "By grade and overall, the plain mean of at least five one-year default rates",
            "`yearly_rates`, `long_run`",
            NONE,
            {
                "test_the_long_run_rate_is_the_plain_mean_of_all_the_years_tested_or_not": IN_A_STUDY,
                "test_the_shipped_history_of_sp_gives_ccc_its_long_run_rate": IN_A_STUDY,
            },
        ),
        Requirement(
            "EBA 42, 43(b); guide 327(a)",
            "A margin for that mean's estimation error, wider for few obligors, few years and dependence over time",
            "`long_run`",
            "Has no margin. Its correlation by moments agrees on a large grade, but divides by T, not T − 1.",
            {
                "test_the_margin_covers_the_true_rate_in_a_persistent_economy_where_students_t_does_not": PRINTED,
                "test_the_correlation_of_a_large_grade_is_that_of_riskvalidation_but_for_a_degree_of_freedom": PRINTED,
            },
        ),
        Requirement(
            "EBA 87(a), (b), 92(b)",
            "Calibration to the long-run rate of a segment, tested overall and by grade",
            "`long_run_rate`, `long_run`",
            "Its scaled likelihood ratio is the same shift",
            {
                "test_every_map_gives_the_stated_rate_on_its_window_by_one_shift_and_is_saved_so": CALIBRATION,
                "test_the_shift_is_riskvalidations_scaled_likelihood_ratio": CALIBRATION,
                "test_a_pd_far_below_its_long_run_rate_is_a_finding": IN_A_STUDY,
            },
        ),
    ],
    "Working paper 14, and Pluto and Tasche": [
        Requirement(
            "WP14, pages 47 to 50",
            "The binomial test, without and with an asset correlation",
            "`binomial`, `vasicek`",
            AGREES,
            {
                "test_the_correlated_binomial_test_rejects_at_the_counts_of_working_paper_14": PRINTED,
                "test_vasicek_agrees_with_riskvalidation": FORMULAS,
            },
        ),
        Requirement(
            "WP14, pages 53 and 54",
            "The normal test over several years",
            "`normal_test`",
            "Has the same statistic. We take Student's tail, since the normal one rejects too often on few years.",
            {
                "test_the_normal_test_has_the_statistic_of_riskvalidation_and_the_tail_of_a_t_test": FORMULAS,
                "test_four_months_across_a_new_year_are_one_period_and_no_long_run": IN_A_STUDY,
            },
        ),
        Requirement(
            "WP14, pages 54 to 56",
            "Traffic lights over several years",
            "`traffic_lights`",
            AGREES,
            {
                "test_traffic_lights_agree_with_riskvalidation": PRINTED,
                "test_traffic_lights_reject_as_often_as_in_the_simulation_of_working_paper_14": PRINTED,
            },
        ),
        Requirement(
            "Pluto and Tasche, tables 5.1 to 5.6, sections 5.4 and 5.6",
            "Most prudent PDs: independent, correlated, and of a cohort over several years",
            "`pluto_tasche`, `pluto_tasche_correlated`",
            "Agrees; over several years, within its simulation's error",
            {
                "test_pluto_tasche_gives_the_printed_bounds": PRINTED,
                "test_correlated_and_multi_year_bounds_agree_with_riskvalidation": PRINTED,
            },
        ),
    ],
}

NOT_COVERED = {
    "Instructions, 2.4 and from 2.6": "General and portfolio information, the other parameters, and the templates",
    "Instructions, 2.5.1(a)": "That the PD is the final one for own funds, with its floors and margins",
    "Instructions, 2.5.2": "Whether the rating process allows for each exclusion, or for overrides",
    "Instructions, 2.5.4.1": "The optional AUC over three years together",
    "EBA 42, 43(a)": "The margins of categories A and B, for deficiencies and for changes",
    "EBA 80, 81": "The choice between overlapping and separate windows, and a weighted mean for retail exposures",
    "EBA 83, 85, 86; guide 236(b) to (e)": "Whether the years are a fair mix of good and bad, and any adjustment",
    "EBA 92(a)": "Calibration of each grade to its own long-run rate. Put those rates in a `scale`.",
    "EBA 205": "Limits on the rate of overrides, and their reasons",
    "Pluto and Tasche, 5.5 and the end of 5.6": "Scaling the bounds, and the multiple-binomial form",
}
