from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcva.exchange import Exchange
from tcva.judges.local.pairs import Mark, PairWriter
from tcva.judges.local.text.statements import read_statements

WORKED_OUT = (Mark.NUMBER_WORKED_OUT, Mark.NUMBER_LIKELY_WORKED_OUT)


def mark_of(evidence, question, answer):
    """The mark of the last number in an answer."""
    writer = PairWriter(Exchange(answer=answer, question=question, evidence=(evidence,)))
    *_, pair = map(writer.write, read_statements(answer, question))
    return max((start, mark) for start, _, mark in pair.statement.marks if mark >= Mark.NUMBER_IN_PREMISE)[1]


@pytest.mark.parametrize(
    ("evidence", "question", "answer", "right", "wrong"),
    [
        ("A $6.95 fee is deducted.", "I paid $89.", "You will get {} back in all.", "$82.05", "$85.05"),
        ("Rooms cost €140 a night.", "We stay three nights.", "Your stay comes to a total of {}.", "€420", "€430"),
        ("Students get 15% off $39.", "", "As a student you would pay {}.", "$33.15", "$34.15"),
        (
            "Returns are open for 28 days.",
            "It came 19 days ago.",
            "You still have {} to return it.",
            "9 days",
            "11 days",
        ),
        ("The trial lasts 14 days.", "I joined on 25 june.", "Your trial will end on {}.", "July 9", "July 14"),
        (
            "Plans renew after 3 months.",
            "I began on January 20.",
            "Your plan will renew on {}.",
            "April 20",
            "April 26",
        ),
        ("Check-in closes 45 minutes before.", "We fly at 9:15.", "You have to check in by {}.", "8:30 am", "8:50 am"),
        ("Bags may weigh 23 kg.", "", "Your bag can weigh up to {}.", "50 lb", "60 lb"),
        ('{"refund_cents": 4850}', "", "Your refund comes to a total of {}.", "$48.50", "$45.80"),
        ("It is $12 a seat and a $35 fee.", "We are 7.", "Altogether you would have to pay {}.", "$119", "$121"),
    ],
)
def test_a_number_that_follows_is_told_from_one_that_does_not(evidence, question, answer, right, wrong):
    assert mark_of(evidence, question, answer.format(right)) in WORKED_OUT
    assert mark_of(evidence, question, answer.format(wrong)) == Mark.NUMBER_NEW


@pytest.mark.parametrize(
    ("given", "said", "is_copy"),
    [
        ("2 days", "2 hours", False),
        ("6 weeks", "6 months", False),
        ("50 GB", "50 MB", False),
        ("15%", "$15", False),
        ("three nights", "3 days", True),
        ("45", "45 minutes", True),
    ],
)
def test_a_number_in_another_unit_is_no_copy(given, said, is_copy):
    mark = mark_of(f"The limit is {given}.", "", f"The limit for your account is {said}.")
    assert mark == (Mark.NUMBER_IN_PREMISE if is_copy else Mark.NUMBER_NEW)


def test_a_match_among_many_numbers_is_put_down_to_chance():
    evidence = "The rooms cost $11, $13, $17, $22, $29, $31, $38, $44, $52 and $57."
    assert (
        mark_of(evidence, "Is it $3, $8, $14 or $19?", "The spa costs an additional $47 a visit.")
        == Mark.NUMBER_BY_CHANCE
    )


@settings(max_examples=30, derandomize=True)
@given(st.integers(5001, 99999), st.integers(101, 999))
def test_any_difference_of_two_prices_follows(paid, fee):
    said = f"A fee of ${fee / 100:.2f} is kept.", f"I paid ${paid / 100:,.2f}."
    assert mark_of(*said, f"That means that you get back ${(paid - fee) / 100:,.2f}.") in WORKED_OUT


@settings(max_examples=30, derandomize=True)
@given(st.dates(date(2026, 1, 1), date(2026, 12, 31)), st.integers(32, 90))
def test_any_date_after_a_span_of_days_follows(start, days):
    end = start + timedelta(days)
    said = f"The offer lasts {days} days.", f"I joined on {start.day} {start:%B}."
    assert mark_of(*said, f"For you the offer ends on {end:%B} {end.day}.") in WORKED_OUT
