import pytest


def found(book, kind):
    return [finding for finding in book.findings if finding.kind == kind]


@pytest.mark.parametrize(
    "keys",
    [
        {"where": "bad = 0 or income > 20000"},
        {"where": "not lost", "derive": {"lost": "bad = 1"}},
        {"where": "bad = 0 or income > 20000", "target": "lost", "derive": {"lost": "bad = 1"}},
    ],
)
def test_loans_are_not_chosen_by_their_outcome(loans, refusal, keys):
    assert "data.where: reads 'bad', which gives the outcome" in refusal(loans, **keys)


def test_a_filter_on_what_came_later_shows_in_the_default_rates(loans, read):
    loans["recovered"] = (loans["bad"] == 1) & (loans.index % 2 == 0)
    [finding] = found(read(loans, where="not recovered"), "filtered_defaults")
    assert finding.severity == "attention"
    assert finding.message.startswith("100.0% of the rows")
    assert f"against {loans.query('not recovered')['bad'].mean():.1%}" in finding.message
    assert [each.severity for each in found(read(loans, where="term = 36"), "filtered_defaults")] == ["note"]


def test_an_outcome_that_is_left_out_need_not_be_readable(loans, read):
    loans["bad"] = loans["bad"].astype(str).where(loans["term"] == 36, "withheld")
    for keys in ({}, {"target": "lost", "derive": {"lost": "bad > 0"}}):
        assert len(read(loans, where="term = 36", **keys).loans) == sum(loans["term"] == 36)


def test_a_test_that_does_nothing_is_reported(loans, read):
    misspelt = found(read(loans, where="region <> 'North_East' and term = 36"), "idle_test")
    assert [("'North_East'" in each.message, each.severity) for each in misspelt] == [(True, "attention")]
    assert "leaves out no row" in found(read(loans, where="rate < 15"), "idle_test")[0].message
    assert not found(read(loans, where="region <> 'North East'"), "idle_test")
