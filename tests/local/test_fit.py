import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcva.exchange import Exchange
from tcva.judges.local.fit import Fit
from tcva.judges.local.pairs import PairWriter
from tcva.judges.local.text.statements import read_statements

PLANS = ("The Basic plan costs $5 a month and has 10 GB.", "The Plus plan costs $12 a month and has 200 GB.")
TEXTS = st.lists(st.sampled_from(["Basic", "costs", "$5", "12", "days", "the", ".", "noon", "🙂"]), max_size=30).map(
    " ".join
)


def fits(answer, evidence=PLANS, question=""):
    (statement,) = read_statements(answer, "")
    pair = PairWriter(Exchange(answer=answer, evidence=evidence, question=question)).write(statement)
    return {pair.statement.text[each.term.start : each.term.end]: each for each in pair.fits}


def test_another_row_s_figure_has_a_rival_that_suits_better():
    assert fits("Basic costs $12.")["$12"].values[Fit.RIVAL_LEAD] > 0.3
    assert fits("Basic costs $5.")["$5"].values[Fit.RIVAL_LEAD] == 0


@pytest.mark.parametrize(("plan", "is_outdone"), [("Basic", True), ("Plus", False)])
def test_the_user_s_words_say_which_case_is_meant(plan, is_outdone):
    values = fits("It costs $12.", question=f"I am on {plan}. What do I pay?")["$12"].values
    assert (values[Fit.RIVAL_LEAD_FOR_USER] > 0.3) == is_outdone


def test_a_figure_in_another_unit_replaces_the_one_given():
    found = fits("Recordings are kept for 4 months.", ("Recordings are kept for 4 days.",))["4 months"]
    assert not found.is_found
    assert found.values[Fit.REPLACES] > 0.5


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TEXTS, st.lists(TEXTS, max_size=3), TEXTS)
def test_fits_lie_between_0_and_1(answer, evidence, question):
    writer = PairWriter(Exchange(answer=answer, evidence=tuple(evidence), question=question))
    for statement in read_statements(answer, question):
        for each in writer.write(statement).fits:
            assert np.all((each.values >= 0) & (each.values <= 1 + 1e-6))
