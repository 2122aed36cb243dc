"""Texts, documents and tool results, whatever shape they were recorded in."""

import re
from typing import Any

from sidecar.traces.messages.truncation import is_hidden, is_lost
from sidecar.traces.reprs import structured
from sidecar.traces.steps import Part, Role
from sidecar.traces.values import Cut, FieldMap, decoded, fields, first, items, salvaged, string, to_json

TEXT_KEYS = ("page_content", "pageContent", "text", "content", "chunk", "snippet", "passage", "document", "body")
_NAME_KEYS = ("filename", "file_name", "source", "title", "url", "name", "id", "file_id")
_LIST_KEYS = ("documents", "docs", "results", "nodes", "matches", "hits", "chunks", "data", "outputs", "output")
_BOOKKEEPING = {"id", "score", "metadata", "type", "file_id", "filename", "source", "url", "uri", "title", "attributes"}
_HELD = re.compile(r"""\s*(?:\[\s*(?:['"{(\]\[]|[\w.]+\()|(?:Document|NodeWithScore|array)\()""")
_MEDIA_TYPES = ("image", "image_url", "input_image", "audio", "blob", "file", "input_file", "media", "image-data")


def text_part(role: Role, text: Any, name: str = "") -> Part:
    """Anything but text stands for a text that was not recorded."""
    if not isinstance(text, str) or is_hidden(text):
        return Part(role, lost=True, name=name)
    return Part(role, str(text), is_lost(text), name)


def call_part(name: str, arguments: Any, call_id: str = "") -> Part:
    arguments = decoded(arguments)
    text = arguments if isinstance(arguments, str) else "" if arguments is None else to_json(arguments)
    return Part(Role.CALL, " ".join(text.splitlines()), name=str(name), id=str(call_id))


def result_part(value: Any, name: str = "", call_id: str = "", failed: bool = False) -> Part:
    text, says_failed = _result(value)
    part = text_part(Role.RESULT, text, str(name))
    part.id, part.failed = str(call_id), failed or says_failed
    return part


def _result(value: Any) -> tuple[str | None, bool]:
    """A result's text without the wrappers of Vercel, LangChain, Bedrock and MCP, and whether they call it an error."""
    plain = decoded(value)
    match plain:
        case None | str():
            return value, False  # Broken JSON may be the tool's own doing.
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as kind, "value": inner}:
            return _result("null" if inner is None else inner)[0], kind.startswith("error")
        case {"type": "execution-denied"} | {"denied": True}:
            return string(plain, "reason") or "The call was denied.", True
        case {"type": "tool", "data": dict(inner)} | {"lc": 1, "kwargs": dict(inner)}:
            return _result(inner)
        case {"tool_call_id": _, "content": inner} | {"content": [{"type": "text"}, *_] as inner}:
            return _result(inner)[0], plain.get("status") == "error" or plain.get("isError") is True
        case [_, *_] if all(map(_is_block, plain)):
            texts = [to_json(block["json"]) if "json" in block else string(block, "text", "content") for block in plain]
            joined = "\n".join(filter(None, texts))
            return (Cut(joined) if any(block.get("type") in _MEDIA_TYPES for block in plain) else joined), False
    # Recorded JSON stays as it is, unless it hides letters behind escapes.
    return str(value) if isinstance(value, str) and "\\u" not in value else to_json(plain), False


def _is_block(value: Any) -> bool:
    block = fields(value)
    if block.get("type") in ("text", "input_text", "output_text"):
        return block.keys() <= {"type", "text", "content", "annotations", "cache_control", "id", "meta", "_meta"}
    return block.keys() in ({"text"}, {"json"}) or (block.get("type") in _MEDIA_TYPES and _holds_media(block))


def _holds_media(block: FieldMap) -> bool:
    return not block.keys().isdisjoint(("source", "data", "image_url", "file_data", "file_id", "mime_type"))


def documents(value: Any) -> list[Part]:
    """What a retriever returned. A document whose text was not recorded is a lost part."""
    found, cut = salvaged(value)
    if found is None:
        return [Part(Role.DOCUMENT, lost=True)]
    while isinstance(found, dict) and isinstance(inner := first(found, *_LIST_KEYS), list | dict):
        found = inner
    parts = [part for each in items(found) for part in _documents(each)]
    if cut:
        parts[-1:] = [Part(Role.DOCUMENT, lost=True)]
    return parts


def _documents(value: Any) -> list[Part]:
    if isinstance(value, list):  # A document with its score, or the documents of one query among several.
        return [part for each in value if isinstance(each, str | dict | list) for part in _documents(each)]
    part = document(value)
    return [part] if part.text or part.lost else []


def passages(context: Any) -> list[Part]:
    """The evidence of a plain exchange: a text or a list, either of which may be a list or a document held as text."""
    parts = []
    for each in items(context):
        held = structured(each) if isinstance(each, str) and _HELD.match(each) else each
        if isinstance(held, list) and len(held) == 2 and isinstance(held[0], dict) and isinstance(held[1], float):
            held = held[0]  # A document with its score.
        if isinstance(held, list) and all(isinstance(item, str | dict | list) for item in held):
            parts += passages(held)
        elif isinstance(held, str):
            # Haystack's repr of a document, which is not Python, has only the start of its text.
            cut = isinstance(each, Cut) or held.lstrip("[").startswith("Document(id=")
            parts.append(Part(Role.DOCUMENT, _without_printed_fields(str(each)), cut))
        elif held is not None:
            parts.append(document(held, every_field=True))
    return parts


def _without_printed_fields(text: str) -> str:
    """LangChain prints a document as `page_content='...' metadata={...}`."""
    if not text.startswith(("page_content='", 'page_content="')):
        return text
    quoted = (text.rpartition(" metadata={")[0] or text).removeprefix("page_content=")
    return quoted[1:].removesuffix(quoted[0])


def document(value: Any, every_field: bool = False) -> Part:
    """With `every_field`, a document that has data beside its text is kept whole, as JSON."""
    if not isinstance(value, dict):
        return text_part(Role.DOCUMENT, value if isinstance(value, str) else to_json(value))
    every_field = every_field and "node" not in value  # LlamaIndex's other fields are all bookkeeping.
    value = fields(first(value, "kwargs", "node", "payload", "_source", "document")) or value
    if isinstance(blocks := value.get("content"), list) and blocks and all(map(_is_block, blocks)):
        value = {**value, "content": _result(blocks)[0]}
    metadata = fields(decoded(value.get("metadata")))
    name = string(value, *_NAME_KEYS[:4]) or string(metadata, *_NAME_KEYS) or string(value, *_NAME_KEYS)
    text = string(value, *TEXT_KEYS) or string(metadata, *TEXT_KEYS)
    data = value.keys() - _BOOKKEEPING - set(TEXT_KEYS)
    if (data and (every_field or not text)) or any(isinstance(value.get(key), dict | list) for key in TEXT_KEYS):
        text = to_json(value)
    recorded = text or any(value.get(key) == "" for key in TEXT_KEYS)
    return text_part(Role.DOCUMENT, text if recorded else None, name[:200])
