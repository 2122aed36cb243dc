import csv
import gzip
import io
import json

import pytest
import zstandard

from sidecar.core.errors import UserError
from sidecar.sources.files.reader import read_files
from sidecar.traces.times import epoch_seconds
from tests.traces.builders import ANSWER, FACT, QUESTION, chat, otlp, reader, root
from tests.traces.test_captures import CAPTURES

ROWS = [
    {
        "id": "007",
        "question": "Is the café open?",
        "context": ["Yes; from 7, daily.", 'Say "hi".'],
        "answer": "Yes,\nit’s 6 €.",
    },
    {"id": "b", "question": "Towels?", "context": [], "answer": "None"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(write_list=json.dumps, header=ROWS[0], **dialect):
    text = io.StringIO()
    rows = [(row | {"context": write_list(row["context"])}).values() for row in ROWS]
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(*contents):
        paths = [tmp_path / f"file{n}" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_files(paths, [], reader()))

    return read


FORMS = {
    "json lines": LINES,
    "from windows": ("\n" + LINES).replace("\n", "\r\n").encode("utf-8-sig"),
    "from powershell": LINES.encode("utf-16"),
    "fenced": f"```json\n// two rows\n{LINES}```\n",
    "gzip": gzip.compress(LINES.encode()),
    "array": json.dumps(ROWS),
    "indented": json.dumps(ROWS, indent=2),
    "from jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped": json.dumps({"version": 1, "test_cases": ROWS}),
    "columns": json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]}),
    "csv": table(),
    "from pandas": table(repr),
    "excel": table(delimiter=";").encode("cp1252"),
    "excel utf-8": ("sep=;\r\n" + table(delimiter=";")).encode("utf-8-sig"),
    "excel unicode text": table(delimiter="\t").encode("utf-16"),
    "titled": "Answer review,,,\n,,,\n"
    + table(header=["ID", " User Input", "Retrieved contexts", "Response "])
    + ",,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(read, form):
    found = [
        (each.id, each.exchange.question, list(each.exchange.evidence), each.exchange.answer)
        for each in read(FORMS[form])
    ]
    assert found == [tuple(row.values()) for row in ROWS]


def test_cells(read):
    rows = read("answer;context;human\na;;0,5\nb;[1] One. [2] Two.;TRUE\nc;N/A;25%\n")
    assert [(row.exchange.evidence, row.human) for row in rows] == [
        (None, 0.5),
        (("[1] One. [2] Two.",), 1),
        (None, 0.25),
    ]


def test_tsv_need_not_quote(read):
    assert [row.exchange.answer for row in read('id\tanswer\n1\t"Yes," she said\n2\t"No\n')] == [
        '"Yes," she said',
        '"No',
    ]


@pytest.mark.parametrize(
    "times",
    [
        ["04.03.2027 09:30"],
        ["4/3/2027 9:30 AM", "23/3/2027"],
        ["3/4/27 09:30", "3/23/27"],
        ["2027/03/04 09:30"],
        ["4 March 2027 09:30"],
        ["Thu Mar 04 2027 10:30:00 GMT+0100 (Central European Standard Time)"],
        ["46450.39583333"],
    ],
)
def test_times_as_people_write_them(read, times):
    rows = read("answer,time\n" + "".join(f"a,{time}\n" for time in times))
    assert rows[0].time == epoch_seconds("2027-03-04T09:30")


def test_a_date_and_a_time_of_day_in_two_columns(read):
    assert read("date,time,answer\n2027-03-04,9:30,a\n")[0].time == epoch_seconds("2027-03-04T09:30")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("answer,time\na,01/02/2027\n", r"line 2: in '01/02/2027' the day or the month .* 2027-01-02T"),
        ('id,answer\n1,"open\n2,b\n', r"line 2: .*close each quoted cell"),
        ("id,text\n1,a\n", "no header with a column named answer"),
        ("answer,Answer\na,b\n", "line 1: two columns are named"),
        ('[\n {"answer": "a"}\n {"answer": "b"}\n]', "line 3, column 2: this is not valid JSON"),
        (b'{\n "answer": "caf\xe9"\n}', "line 2: .* save it as UTF-8"),
        (b"PK\x03\x04", "save the table as CSV"),
        (gzip.compress(LINES.encode())[:-20], "cannot read"),
        (otlp(chat()).value[:-5], "not otlp_traces"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_says_where_and_what_to_do(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "skips"),
    [
        ('{"answer": "cut\n{"answer": "a"}\n{"question": "q"}\n', [("malformed", 1), None, ("no_answer", 3)]),
        ('answer,time\n"a\nb",soon\nc,\nd,,e\nf,9:30\n', [("malformed", 2), None, ("malformed", 5), ("malformed", 6)]),
    ],
)
def test_a_bad_row_is_skipped_in_its_place(read, content, skips):
    rows = read(content)
    assert [row.skip and (row.skip, int(row.detail.split("line ")[1][0])) for row in rows] == skips


def test_a_request_with_its_response(read):
    messages = [{"role": "system", "content": FACT}, {"role": "user", "content": QUESTION}]
    said = {"role": "assistant", "content": ANSWER}
    bedrock = {"system": [{"text": FACT}], "messages": [{"role": "user", "content": [{"text": QUESTION}]}]}
    rows = [
        {"request": {"messages": messages}, "response": {"choices": [{"message": said}]}},
        {"request": {"body": {"instructions": FACT, "input": QUESTION}}, "response": {"body": {"output": [said]}}},
        {"request": json.dumps({"messages": messages}), "response": json.dumps({"choices": [{"message": said}]})},
        {"request": bedrock, "response": {"output": {"message": {"role": "assistant", "content": [{"text": ANSWER}]}}}},
        {"messages": [*messages, said]},
        {"messages": messages[1:], "context": [FACT], "answer": ANSWER},
        {"user_input": [{"type": "human", "content": QUESTION}, {"type": "ai", "content": ANSWER}], "contexts": [FACT]},
    ]
    found = [(each.exchange.question, each.exchange.evidence, each.exchange.answer) for each in read(json.dumps(rows))]
    assert found == [(QUESTION, (FACT,), ANSWER)] * len(rows)


@pytest.mark.parametrize("form", ["json", "pb", "json zstd", "pb zstd"])
def test_the_collectors_file_exporter(read, form):
    suffix = form.split()[0]
    batches = [
        (CAPTURES / f"otel-openai-v2-default/rag_system.{signal}.{suffix}").read_bytes()
        for signal in ("logs", "traces")
    ]
    if form == "json":
        content = "\n".join(json.dumps(json.loads(batch)) for batch in batches)
    else:
        packed = [zstandard.compress(batch) if "zstd" in form else batch for batch in batches]
        content = b"".join(len(batch).to_bytes(4) + batch for batch in packed)
    [sample] = read(content)
    assert sample.exchange.answer == "You can borrow up to nine books at once, each for 21 days."


def test_traces_span_files_and_keep_their_place_among_rows(read):
    rows = read('{"answer": "first"}', otlp(chat()).value, '{"answer": "last"}', otlp(root({"tenant": "acme"})).value)
    assert [(row.exchange.answer, row.tenant) for row in rows] == [
        ("first", "default"),
        (ANSWER, "acme"),
        ("last", "default"),
    ]


@pytest.mark.parametrize(("later", "answer", "count"), [(1, ANSWER, 1), (100, ANSWER, 2), (1, "It is closed now.", 2)])
def test_a_response_id_merges_only_an_equal_answer_close_in_time(read, later, answer, count):
    same = {"attributes": {"gen_ai.response.id": "r1"}, "parent": None}
    assert len(read(otlp(chat(**same), chat(answer=answer, at=later, trace=b"\7" * 16, **same)).value)) == count


def test_json_lines_stream(tmp_path):
    path = tmp_path / "long"
    path.write_bytes(LINES.encode() * 1000 + b"\xff")
    assert next(read_files([path], [], reader())).id == "007"


@pytest.mark.parametrize("bad", [b'{"answer": "caf\xe9"}', b"\xfe\x81 junk"])
@pytest.mark.parametrize("at", [0, 1])
def test_a_line_with_bad_bytes_costs_only_itself(read, bad, at):
    lines = LINES.encode().splitlines()
    lines.insert(at, bad)
    rows = read(b"\n".join(lines))
    assert f"line {at + 1}: not UTF-8" in rows.pop(at).detail
    assert [row.exchange.answer for row in rows] == [row["answer"] for row in ROWS]
