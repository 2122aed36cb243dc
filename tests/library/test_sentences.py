from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcva.sentences import MAX_SENTENCE, split_sentences


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["It opens at 7 am.", "A pass costs 6.50 euros!", "Is that fine?"],
        ["Dr. Okafor runs the U.K. lifeguard course.", "J. R. Smith helps, e.g. On Mondays."],
        ["She moved to the U.S.", "The U.S. Senate met on Jan. 5 in room No. 4."],
        ["We close at 9 p.m.", "Towels cost extra from 8 a.m. Monday."],
        ["See https://example.com/a.b?c=1 or v2.3.1.", "Write to a.b@example.com."],
        ['He said "Stop."', "Then he left (quickly.)", "**Really.**", "Yes."],
        ["It is red.[1]", "It is big. [2, 3]", "It took 5 ms.", "That is all."],
        ["It is red. (Passage 1)", "It is big. (passages 2 and 3).", "It is old. [doc2]", "It is ours.【4:0†faq】"],
        ["It is red. (Source: faq.pdf, p. 3)", "It is big. *(See Passage 2)*", "It is old. [Source 1](https://a.b/c)"],
        ["It is red.", "(Section 4 says that it is blue.)", "(Results vary.)"],
        ["Go to Bldg. 4.", "Ask in Rm. 12 or Bldg. C for Flt. 90.", "Bring an Egg.", "12 came."],
        ["Run `ls . Foo` first.", "Apples, pears etc. are sold."],
        ["the man was held .", "mr . smith paid $ 3.5 million .", "he left ."],
        ["the man was held.", "he left."],
        ["¿Cuánto cuesta?", "¡Seis euros!", "Это дёшево.", "Да."],
        ["यह सच है।", "هل هذا صحيح؟", "نعم."],
        ["המחיר הוא 6 יורו.\u200f", "יש סאונה."],
        ["Wi-Fi უფასოა.", "აუზი ღიაა."],
    ],
)
def test_prose(expected):
    assert sentences(" ".join(expected)) == expected


def test_scripts_without_spaces():
    assert sentences("泳池七点开门。日票六欧元！「好。」对") == ["泳池七点开门。", "日票六欧元！", "「好。」", "对"]


@pytest.mark.parametrize(
    "expected", [["料金は６．５ユーロです．", "サウナもあります．"], ["日票六欧元!", "好吗?", "对"]]
)
def test_other_stops_without_spaces(expected):
    assert sentences("".join(expected)) == expected


def test_markdown():
    text = (
        "## Visiting\r\n\n1. **Opens:** 7 am\n2. Pass: 6 euros. Cash only.\n- [x] towels are *not* provided\n---\n"
        "> Quoted.\n| Day | Hours. Roughly |\n|---|---|\n| Mon | 7 |\n```python\nx = 1. + A\n\ny = 2\n```\nDone"
    )
    assert sentences(text) == [
        "Visiting",
        "**Opens:** 7 am",
        "Pass: 6 euros.",
        "Cash only.",
        "towels are *not* provided",
        "Quoted.",
        "| Day | Hours. Roughly |",
        "| Mon | 7 |",
        "x = 1. + A\n\ny = 2",
        "Done",
    ]


@pytest.mark.parametrize("opening", ["``` python", '```js title="a.js"', "```{.sh}", "1. ```sh", "> ```", "- ~~~c:a.c"])
def test_prose_after_any_fence_is_split(opening):
    closing = "~~~" if "~" in opening else "```"
    assert sentences(f"{opening}\nx = 1\n{closing}\nIt is free. It is fast.") == ["x = 1", "It is free.", "It is fast."]


def test_html_paragraphs_end_sentences():
    assert sentences("<p>It is free.</p><p>It is fast.<br>Try it") == ["<p>It is free.", "It is fast.", "Try it"]


def test_greater_than_is_no_quotation_mark():
    assert sentences("> 50 people came.\n> 1. Book.\n> Pay.") == ["> 50 people came.", "Book.", "Pay."]


def test_a_wrapped_line_is_one_sentence_and_fields_are_not():
    wrapped = "Customers may return most electronics within\nthirty days."
    assert sentences(wrapped) == [wrapped]
    assert len(sentences("description: a long line about the parcel and its route\nstatus: shipped")) == 2


def test_a_number_that_opens_no_list_is_kept():
    assert sentences("42. That is the total.") == ["42. That is the total."]


@given(st.lists(st.sampled_from([*'aB泳 \n\r\t.!。#-*>|`"[]', "Dr", "``` ", "word " * 9])).map("".join))
def test_every_letter_is_in_exactly_one_sentence(text):
    bounds = split_sentences(text)
    assert all(before[1] <= after[0] for before, after in pairwise(bounds))
    assert all(piece == piece.strip() for piece in sentences(text))
    if "```" not in text:
        assert list(filter(str.isalpha, "".join(sentences(text)))) == list(filter(str.isalpha, text))


@pytest.mark.parametrize(
    "unit", [".", "a.", "`", "a ", "> ", " ", "Dr. ", "```\n", ".[1", ". (Passage 1", "\n", "x" * 50 + "\n"]
)
def test_huge_runs_end_and_are_cut(unit):
    assert all(end - start <= MAX_SENTENCE for start, end in split_sentences(unit * (200_000 // len(unit))))
