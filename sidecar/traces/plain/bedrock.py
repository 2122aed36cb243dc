"""Amazon Bedrock's model invocation log and batch output, as a request with its response."""

from typing import Any

from sidecar.traces.values import FieldMap, decoded, fields, first, items, main_text, string

_SCHEMA = "ModelInvocationLog"
_TEXT_KEYS = ("generation", "completion", "outputText", "text", "results", "outputs")


def as_logged_call(row: dict[str, Any]) -> dict[str, Any]:
    """Any other row comes back as it is."""
    if _SCHEMA in string(row, "message")[:4000] and "answer" not in row:  # An event of CloudWatch Logs.
        row = dict(fields(decoded(row["message"])) or row)
    if "modelInput" in row:
        return _call(row["modelInput"], row.get("modelOutput")) | {"id": row.get("recordId"), "error": row.get("error")}
    if row.get("schemaType") != _SCHEMA:
        return row
    given, returned = fields(row.get("input")), fields(row.get("output"))
    # A body of over 100 KB is in S3, and the log has only its address.
    response = {"role": "assistant", "content": "[hidden]"} if "outputBodyS3Path" in returned else None
    return _call(given.get("inputBodyJson"), returned.get("outputBodyJson") or response) | {
        "id": row.get("requestId"),
        "time": row.get("timestamp"),
        "model": string(row, "modelId").rpartition("/")[2],
        "error": row.get("errorCode"),
        "metadata": row.get("requestMetadata"),
        "identity": row.get("identity"),
    }


def _call(request: Any, response: Any) -> dict[str, Any]:
    """`InvokeModel` logs each model's own format, and a stream as the list of its chunks."""
    body = fields(request)
    if "messages" not in body:
        body = {**body, "messages": first(body, "prompt", "inputText", "message") or []}
    if isinstance(response, list):
        response = {"role": "assistant", "content": _streamed([fields(chunk) for chunk in response])}
    elif text := main_text(response, _TEXT_KEYS, 0):
        response = {"role": "assistant", "content": text}
    return {"request": body, "response": response or {"output": []}}


def _streamed(chunks: list[FieldMap]) -> list[Any]:
    texts, calls = [], []
    for chunk in chunks:
        choice = fields(next(iter(items(chunk.get("choices"))), None))
        delta = fields((fields(chunk.get("contentBlockDelta")) or choice or chunk).get("delta"))
        texts.append(string(delta, "text", "content") or main_text(chunk, _TEXT_KEYS, 0))
        block = fields(first(chunk, "content_block") or fields(chunk.get("contentBlockStart")).get("start"))
        if block.get("type") == "tool_use" or "toolUse" in block:
            calls.append(block)
    return ["".join(texts), *calls]
