"""Chat messages and their parts, in the shapes of OpenTelemetry, OpenAI, Anthropic, Gemini, Bedrock and frameworks."""

import re
from collections.abc import Iterator
from typing import Any

from sidecar.traces.messages.contents import call_part, document, documents, result_part, text_part
from sidecar.traces.reprs import from_repr
from sidecar.traces.steps import Part, Role
from sidecar.traces.values import FieldMap, decoded, fields, first, items, salvaged, string

_ROLES = {
    **dict.fromkeys(("system", "developer"), Role.SYSTEM),
    **dict.fromkeys(("user", "human"), Role.USER),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "aimessagechunk"), Role.ASSISTANT),
    **dict.fromkeys(("tool", "function", "ipython"), Role.RESULT),
}
_TEXTS = {"text", "input_text", "output_text", "refusal"}
_CALLS = {"tool_call", "tool_use", "function_call", "custom_tool_call", "function", "server_tool_use", "mcp_tool_use"}
_RESULTS = ("tool_call_response", "tool_result", "_call_output", "tool_error")
_FILES = {"file", "input_file", "blob", "uri", "document", "document_url", "binary"}
# Gemini, Bedrock, Genkit and Haystack name a part's type by its one key.
_KEYED = {
    **dict.fromkeys(("functionCall", "function_call", "toolUse", "toolRequest", "tool_call"), "tool_call"),
    **dict.fromkeys(("functionResponse", "function_response", "toolResult"), "tool_result"),
    **dict.fromkeys(("toolResponse", "tool_call_result"), "tool_result"),
    **dict.fromkeys(("inlineData", "inline_data", "fileData", "file_data", "document", "file", "media"), "file"),
}
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "ref", "id")
_NAME_KEYS = ("name", "toolName", "tool_name")
_MIME_KEYS = ("mediaType", "mime_type", "mimeType", "media_type", "modality", "contentType", "url")
_HOSTED_IDS = ("fs_", "ws_", "ci_", "mcp_", "srvtoolu_")
_BLOCKS = re.compile(
    r'\[\{\s*"(?:(?:text|toolUse|toolResult|image_url|tool_use_id|citations)":|id": ?"toolu_|'
    r'type": ?"(?:(?:input_|output_)?(?:text|image)|image_url|tool_use|tool_result|thinking|document)")'
)
_REPR = re.compile(
    r"""\[*(?:\{'(?:role|content|type|messages|model)': |\('(?:system|user|human)', |\w*Message\(\w+=)"""
)
_PICTURE_OR_SOUND = re.compile(r"(?:data:)?(?:image|audio|video)")


def recorded(value: Any) -> tuple[Any, bool]:
    """Like `salvaged`, and it also reads messages that were written as a Python repr."""
    return (from_repr(value), False) if isinstance(value, str) and _REPR.match(value) else salvaged(value)


def read_prompt(value: Any, role: Role = Role.USER) -> list[Part]:
    """`role` is that of text that names none."""
    messages, cut = recorded(value)
    parts = [part for message in _flat(messages) for part in read_message(message, role)]
    if role is Role.SYSTEM:
        for part in parts:  # Gemini's system instruction has the role `user`.
            part.role = role if part.role is Role.USER else part.role
    if cut:
        # A cut between two messages leaves a whole one last, but nothing shows that.
        for part in parts[-1:]:
            part.lost = True
        parts.append(Part(Role.SYSTEM if role is Role.SYSTEM else Role.GAP, lost=True))
    return parts


def read_reply(value: Any) -> list[Part]:
    """The first choice."""
    messages, cut = salvaged(value)
    parts: list[Part] = []
    spoke = False
    for message in _flat(messages):
        found = [] if fields(message).get("phase") == "commentary" else read_message(message, Role.ASSISTANT)
        speaks = any(part.role is Role.ASSISTANT for part in found)
        if spoke and speaks and "type" not in fields(message):
            return parts
        parts += found
        spoke = speaks
    if cut and not any(part.role is Role.CALL for part in parts[-1:]):
        parts.append(Part(Role.ASSISTANT, lost=True))
    return parts


def _flat(messages: Any) -> list[Any]:
    """LangChain lists a batch of one conversation."""
    listed = items(messages)
    return listed[0] if listed and isinstance(listed[0], list) and len(listed) == 1 else listed


def read_message(message: Any, role: Role) -> list[Part]:
    match message:
        case str() if message[:1].isupper() and _REPR.match(message) and (inner := fields(from_repr(message))):
            message = inner
        case str():
            return [text_part(role, message)] if message else []
        case [str(name), content] if name in _ROLES:
            message = {"role": name, "content": content}
        case {"message": dict(inner)}:
            return read_message(inner, role)
        case {"_role": name, "_content": content}:
            message = {"role": name, "content": content}
        case {"kwargs": dict(inner), "id": [*_, str(name)]}:
            message = {"type": name.lower().partition("message")[0]} | inner
        case {"data": {"content": _} as inner, "type": name}:
            message = {"type": name} | inner
    message = fields(message)
    named = _ROLES.get(string(message, "role", "type").lower().removeprefix("messagerole."))
    if named is None and "role" not in message and message.get("type") not in (None, "message"):
        return list(_parts(message, role))
    parts = _message_parts(message, named or role)
    for part in parts[1:]:
        part.continues = True
    return parts


def _message_parts(message: FieldMap, role: Role) -> list[Part]:
    content = first(message, "parts", "content", "blocks", "text")
    blocks = _blocks(content)
    if role is Role.RESULT:
        typed = [part for block in items(blocks) if isinstance(block, dict) for part in _parts(block, role)]
        if results := [part for part in typed if part.role is Role.RESULT and (part.id or part.name)]:
            return results
        failed = message.get("status") == "error"
        content = None if content == [] and "parts" in message else content
        return [result_part(content, string(message, "name"), string(message, *_ID_KEYS), failed)]
    parts = [part for block in items(blocks) for part in _parts(block, role)]
    if role is not Role.ASSISTANT:
        return parts if content not in (None, []) else [Part(role, lost=True)]
    if not parts and (refusal := string(message, "refusal")):
        parts.append(text_part(role, refusal))
    if message.get("annotations") and isinstance(blocks, str):  # Citations of a search that left no results here.
        parts.insert(0, Part(Role.DOCUMENT, lost=True))
    known = {part.id for part in parts if part.role is Role.CALL}
    calls = items(decoded(first(message, "tool_calls", "toolCalls", "function_call")))
    return parts + [part for call in calls for part in _call(fields(call)) if part.id not in known]


def _blocks(content: Any) -> Any:
    """Flat formats write a list of parts as JSON."""
    blocks = decoded(content) if isinstance(content, str) and _BLOCKS.match(content) else None
    is_blocks = isinstance(blocks, list) and all("type" in fields(each) or len(fields(each)) == 1 for each in blocks)
    return blocks if is_blocks else content


def _parts(block: Any, role: Role) -> Iterator[Part]:
    if isinstance(block, str) and block:
        yield text_part(role, block)
    if not isinstance(block, dict) or block.get("thought") is True:
        return
    block = fields(fields(block.get("guardContent")).get("text")) or block  # Text that Bedrock's guardrails check.
    kind = string(block, "type", "block_type").replace("-", "_")
    if not kind:
        key = next((key for key in _KEYED if isinstance(block.get(key), dict)), None)
        kind, block = (_KEYED[key], block[key]) if key else ("text" if block.get("text") else "", block)
    if kind in _TEXTS:
        if (text := first(block, "content", "text", "refusal")) != "":
            yield text_part(role, text)
    elif kind in _CALLS:
        yield from _call(block)
    elif kind.endswith(_RESULTS):
        yield _result(block, kind)
    elif kind.endswith("_call"):
        yield from _hosted_call(block, kind)
    elif kind == "search_result":
        yield text_part(Role.DOCUMENT, result_part(block.get("content")).text, string(block, "title", "source"))
    elif kind in _FILES:
        yield from _file(block)
    elif kind in ("compaction", "item_reference"):
        yield Part(Role.DOCUMENT, lost=True)


def _call(call: FieldMap) -> Iterator[Part]:
    function = fields(call.get("function")) or call
    name, call_id = string(function, *_NAME_KEYS), string(call, *_ID_KEYS)
    if name or call_id:
        yield call_part(name, first(function, "arguments", "args", "input"), call_id)
    if call_id.startswith(_HOSTED_IDS) or name.endswith(("search_call", "interpreter_call")):
        yield result_part(None, name, call_id)  # The provider ran it. A result that follows replaces this one.


def _result(block: FieldMap, kind: str) -> Part:
    value = first(block, "response", "result", "output", "content", "error", "server_tool_call_response")
    failed = kind == "tool_error" or block.get("status") == "error"
    failed = failed or first(block, "is_error", "isError", "error") is True
    if value is None and not block.keys().isdisjoint(("response", "result", "tool_use_id")):
        value = ""  # The tool returned nothing, which is not the same as a result that was left out.
    call = fields(block.get("origin")) or block
    part = result_part(value, string(call, *_NAME_KEYS), string(call, *_ID_KEYS), failed)
    if "encrypted_content" in part.text:
        part.text, part.lost = "", True
    return part


def _hosted_call(block: FieldMap, kind: str) -> Iterator[Part]:
    """A tool that the provider ran, with its results if the caller asked for them."""
    details = fields(block.get("server_tool_call")) or block
    name, call_id = string(block, "name") or kind.removesuffix("_call"), string(block, *_ID_KEYS)
    found = first(details, "results", "outputs", "output", "error")
    if "search" in name and found and isinstance(found, list):
        yield from documents(found)
    else:
        yield call_part(name, first(details, "arguments", "queries", "action", "code"), call_id)
        yield result_part(found, name, call_id, details.get("status") == "failed" or bool(details.get("error")))


def _file(block: FieldMap) -> Iterator[Part]:
    """A document that no judge can read is lost evidence. A picture or a sound is taken as part of the question."""
    source = fields(block.get("source"))
    if source.get("type") in ("text", "content"):
        yield document({"title": block.get("title"), "text": result_part(first(source, "data", "content")).text})
    elif not _PICTURE_OR_SOUND.match(string(block, *_MIME_KEYS)):
        yield Part(Role.DOCUMENT, lost=True)
