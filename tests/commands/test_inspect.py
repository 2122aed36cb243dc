import json

from click.testing import CliRunner

from sidecar.cli import main
from sidecar.traces.skips import REMEDIES, Skip
from tests.traces.builders import ANSWER, FACT, QUESTION, chat, otlp, root
from tests.traces.test_captures import CAPTURES


def inspect(*words, input=None):
    return CliRunner().invoke(main, ["inspect", *map(str, words)], input=input)


def lines(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_the_documented_fields_and_masks():
    row = {"id": "a1", "time": "2027-01-02T09:00:00Z", "tenant": "acme", "domain": "d", "question": "q", "answer": "a"}
    rows = json.dumps(row | {"context": ["Write to ann@example.com."]}) + "\n{"
    judged, skipped = lines(inspect("--json", "-", input=rows))
    assert judged.items() >= (row | {"evidence_lost": False}).items()
    assert judged["evidence"][0].startswith("Write to [email-")
    assert (skipped["outcome"], skipped["reason"]) == ("skipped", "malformed")
    assert skipped["detail"].startswith("standard input, line 2")


def test_the_summary_names_series_reasons_and_remedies():
    folder = CAPTURES / "otel-openai-v2-default"
    traces = [folder / "rag_system.traces.pb", folder / "no_content.traces.pb"]
    shown = " ".join(inspect(*traces, "--logs", folder / "rag_system.logs.pb").output.split())
    assert "1 to judge, 1 skipped" in shown
    assert "alder helpdesk 1 1 0.5 100%" in shown
    assert "1 skipped: no_content" in shown and "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in shown


def test_text_stays_text_in_a_terminal():
    shown = inspect("-", input=json.dumps({"answer": "[/bold] \x1b]0;x\x07", "tenant": "[/red]"})).output
    assert "[/bold]" in shown and "[/red]" in shown and "\x1b" not in shown
    assert "no faithfulness score: no_evidence" in shown


def test_it_says_so_when_there_is_nothing():
    assert "Found no exchange" in inspect("-", input=otlp(root()).value).output
    assert "give files to inspect" in inspect().output


def test_every_reason_has_a_remedy_and_is_in_the_docs():
    page = (CAPTURES.parents[2] / "docs/connecting.md").read_text()
    assert [reason for reason in Skip if reason not in REMEDIES or f"`{reason}`" not in page] == []


def test_a_live_topic_is_read_without_joining_the_group(kafka, tmp_path):
    topic, config = kafka.create_topic(partitions=2), tmp_path / "tcva.yaml"
    kafka.send(topic, [otlp(chat()).value], partition=0)
    kafka.send(topic, [otlp(root({"tenant": "acme"})).value, b"junk"], partition=1)
    config.write_text(
        json.dumps({"kafka": {"brokers": [kafka.address], "group": topic, "topics": {topic: "otlp_traces"}}})
    )
    for words in (["--config", config], ["--brokers", kafka.address, "--topic", f"{topic}=otlp_traces"]):
        judged, skipped = sorted(lines(inspect("--json", *words)), key=lambda line: line["tenant"])
        assert [judged[name] for name in ("tenant", "question", "evidence", "answer")] == [
            "acme",
            QUESTION,
            [FACT],
            ANSWER,
        ]
        assert skipped["detail"].startswith(f"{topic}, partition 1, offset 1")
    assert not kafka.committed(topic)
    assert "say what the topic holds" in inspect("--brokers", kafka.address, "--topic", topic).output
