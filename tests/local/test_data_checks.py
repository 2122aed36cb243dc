import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcva.judges.local.evidence import Evidence
from tcva.judges.local.hours import misstates_hours, read_timetable
from tcva.judges.local.words import Wording, plain

WEEK = {"Monday": None, "Tuesday": "09:00-17:00", "Wednesday": "09:00-17:00", "Thursday": "09:00-17:00"}
WEEK |= {"Friday": "09:00-17:30", "Saturday": "10:00-14:00", "Sunday": None}
TIMETABLES = {
    "ranges": json.dumps({"hours": {day: hours or "closed" for day, hours in WEEK.items()}}),
    "short keys": json.dumps({"hours": {day[:3].lower(): hours or "00:00-00:00" for day, hours in WEEK.items()}}),
    "records": json.dumps(
        {day: {"open": hours[:5], "close": hours[6:]} if hours else "closed" for day, hours in WEEK.items()}
    ),
    "prose": "\n".join(f"{day}: {hours or 'Closed'}" for day, hours in WEEK.items()),
}


@pytest.mark.parametrize("form", TIMETABLES)
@pytest.mark.parametrize(
    ("claim", "wrong"),
    [
        ("We open Tuesday to Thursday from 9 am to 5 pm.", False),
        ("We open Tue-Fri from 9 am to 5 pm.", True),
        ("We open Tuesday to Friday from 9 am to 5 pm, with longer hours on Friday.", False),
        ("Our hours are 9 am-5:30 pm on Fridays and 10 am-2 pm on Saturdays.", False),
        ("Our hours are 10 am-2 pm on Fridays and 9 am-5:30 pm on Saturdays.", True),
        ("Saturday: 10:00-14:00", False),
        ("We are open from 10 am to 2 pm at weekends.", True),
        ("We are open five days a week.", False),
        ("We are open seven days a week.", True),
        ("We are closed on Sundays and Mondays.", False),
        ("We are closed on Saturdays.", True),
        ("Yoga runs on Fridays from 11 am to noon.", False),
        ("You can open a ticket on Saturday.", False),
    ],
)
def test_hours(form, claim, wrong):
    assert misstates_hours(Wording(plain(claim)), Evidence([TIMETABLES[form]], None).timetable) == wrong


@pytest.mark.parametrize("days", ["seven days a week", "7 days a week", "daily", "every day"])
@pytest.mark.parametrize(("closes", "wrong"), [("5 pm", False), ("9 pm", True)])
def test_hours_for_the_whole_week(days, closes, wrong):
    timetable = read_timetable(f"{day}: 9 am-5 pm" for day in WEEK)
    assert misstates_hours(Wording(f"We are open {days} from 9 am to {closes}."), timetable) == wrong


def test_days_that_are_unlisted_or_differ_by_place_are_no_fault():
    listed = ["Friday: 9 am-5 pm", "Saturday: 9 am-1 pm", "Sunday: 9 am-1 pm"]
    assert not misstates_hours(Wording("We are open seven days a week."), read_timetable(listed))
    assert not misstates_hours(Wording("One shop is closed on Sundays."), read_timetable([*listed, "Sunday: closed"]))


@given(st.sampled_from(list(WEEK)), st.integers(1, 11), st.sampled_from(["", ":30"]), st.integers(1, 11))
def test_only_a_day_s_own_hours_pass(day, opens, minutes, closes):
    timetable = read_timetable(f"{each}: {place + 1} am-6 pm" for place, each in enumerate(WEEK))
    is_true = (opens, minutes, closes) == (list(WEEK).index(day) + 1, "", 6)
    assert misstates_hours(Wording(f"It opens {opens}{minutes} am to {closes} pm on {day}s."), timetable) != is_true


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("They don't take reservations and have outdoor seating.", None),
        ("They take reservations and have no outdoor seating.", "flipped"),
        ("There is outdoor seating, and Wi-Fi is not currently available.", None),
        ("Wi-Fi is switched off.", None),
        ("The Wi-Fi is fast.", "flipped"),
        ("They offer outdoor seating rather than reservations.", None),
        ("They have live music.", "empty"),
        ("There is no music.", "empty"),
        ("The record doesn't say anything about music.", None),
        ("Information on music is missing.", None),
    ],
)
def test_fields(claim, expected):
    data = {"reservations": False, "outdoor_seating": True, "wifi": False, "music": None}
    evidence = Evidence([json.dumps(data)], None)
    found = evidence.fields.misreading(Wording(claim), evidence.in_words)
    assert (found.empty, found.flipped) == (expected == "empty", expected == "flipped")
