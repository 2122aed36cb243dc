import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcva.tool_calls import format_tool_call, parse_tool_call


@pytest.mark.parametrize(
    ("name", "result", "succeeded"),
    [
        ("refund", '{"status": "ok", "error": null}', True),
        ("refund", '{"id": 7, "errors": []}', True),
        ("refund", '{"id": 7, "status": "declined"}', False),
        ("refund", "Cannot refund a closed order", False),
        ("getPayment", '{"id": 7, "status": "declined"}', True),
        ("list_jobs", '{"jobs": [{"error": "disk full"}]}', True),
        ("search_docs", "Failed payments are retried twice.", True),
        ("search_docs", '{"errors": [], "hits": 3}', True),
        ("get_order", '{"error": {"code": 404}}', False),
        ("get_order", "{'success': False}", False),
        ("get_order", "TimeoutError: 30 s", False),
    ],
)
def test_the_writer_and_the_reader_agree_on_failure(name, result, succeeded):
    text = format_tool_call(name, "{}", result)
    assert text == f"Tool {name}({{}}) {'returned' if succeeded else 'failed'}:\n{result}"
    assert parse_tool_call(text).succeeded is succeeded
    assert parse_tool_call(f"Tool {name}({{}}) returned: {result}").succeeded is succeeded


@given(st.text(), st.text(), st.none() | st.text(), st.booleans())
def test_every_call_reads_back(name, arguments, result, failed):
    text = format_tool_call(name, arguments, result, failed)
    call = parse_tool_call(text)
    assert text[slice(*call.arguments)] == arguments
    assert text[call.result_start :] == ("" if result is None else f"\n{result}")
    assert not (call.succeeded and (failed or result is None))


def test_other_text_is_no_call():
    assert parse_tool_call("Tool kits(large) cost more.") is None
