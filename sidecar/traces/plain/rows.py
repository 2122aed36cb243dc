"""Plain exchanges: a JSON object, or a row of a table."""

import math
import re
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any

from sidecar.config.policy import Policies
from sidecar.config.sampling import is_sampled
from sidecar.core.records import SPAN_KEY, Record, Sample
from sidecar.core.thumbs import Thumb, parse_thumb
from sidecar.traces.assembly.answers import is_helper, text_of
from sidecar.traces.assembly.evidence import Extract, extract
from sidecar.traces.assembly.samples import make_key, make_sample, why_no_answer
from sidecar.traces.assembly.tools import tool_text
from sidecar.traces.dialects.common import bare_question
from sidecar.traces.labels import Labeller, label
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.messages.chat import read_prompt
from sidecar.traces.messages.contents import call_part, passages, result_part
from sidecar.traces.messages.shown import ANSWER_KEYS, shown_text
from sidecar.traces.plain import bedrock
from sidecar.traces.plain.columns import ANSWER_NAMES, find_columns, holds_exchange
from sidecar.traces.plain.logged_calls import is_litellm_payload, is_logged_call, is_model_call, read_logged_call
from sidecar.traces.reprs import structured
from sidecar.traces.skips import Skip, Unreadable
from sidecar.traces.steps import Mask, Part, Role, Step, StepKind
from sidecar.traces.times import epoch_seconds
from sidecar.traces.values import FieldMap, fields, first, items, string, unquoted
from tcva.exchange import Exchange, Turn

_LABELS = ("tenant", "conversation", "prompt_version", "environment")
_MESSAGES = re.compile(r"""\[?\{\s*["'](?:role|messages|choices)["']|\[?\{\s*["']content["'].*["']role["']: ?["']""")
_CHAIN_KEYS = ("output", "result", "output_text", "text", "content")
_BLANKS = ("", "-", "none", "null", "nan", "na", "n/a", "#n/a")
_VOTES = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


class RowReader:
    def __init__(
        self, policies: Policies, labeller: Labeller, mapping: FieldMapping, mask: Mask | None, sample: bool
    ) -> None:
        self._mapping = mapping
        self._policies, self._labeller, self._mask, self._sample = policies, labeller, mask, sample

    def read(self, row: Any, record: Record, position: int) -> Sample | None:
        """None if sampling leaves it out, and it has no thumb and is not to be held. Raises Unreadable."""
        if not isinstance(row, dict):
            raise Unreadable(Skip.MALFORMED, f"an exchange is a JSON object, not {_type_name(row)}")
        row = bedrock.as_logged_call(row)
        given = {field: value for field, key in find_columns(tuple(row)) if (value := row[key]) is not None}
        named = self._mapping.find(row) if self._mapping.names else {}
        if not (holds_exchange(row) or named):
            names = ", ".join(self._mapping.names.get("answer", ())) or ANSWER_NAMES
            raise Unreadable(Skip.MALFORMED, f"it has no field named {names}")
        own = {name: text for name in _LABELS if name in given and (text := label(given[name]))}
        layers = [own, self._labeller.find(row), self._labeller.find_in_headers(record.headers)]
        labels = self._labeller.resolve(layers, record.tenant, label(given.get("domain")))
        policy = self._policies.of(labels.tenant, labels.domain)
        row_id, trace, span = label(given.get("id")), label(given.get("trace_id")), label(given.get("span_id"))
        if is_litellm_payload(row):
            # Its `id` is the provider's, which may repeat, and its `trace_id` is the session's.
            row_id, labels.conversation, trace = label(row.get("litellm_call_id")), labels.conversation or trace, None
        key = _key(record, position, labels.tenant, row_id, trace and span and (trace.lower(), span.lower()))
        thumb = parse_thumb(given.get("feedback"))
        is_wanted = thumb or policy.hold_unsampled or not self._sample
        if not is_wanted and not is_sampled(trace.lower() if trace else key, policy.sample_rate):
            return None
        given |= {"context" if field == "evidence" else field: value for field, value in named.items()}
        given |= {side: structured(given[side]) for side in ("question", "answer") if _holds_messages(given.get(side))}
        call = read_logged_call(row, given) if is_logged_call(given) else None
        if self._labeller.is_filtered(layers):
            content: Extract | Skip = Skip.FILTERED
        elif call:
            content = self._extract_call(call, given) if is_model_call(row) else Skip.NO_ANSWER
        else:
            content = _extract(given, self._mask or str)
        return make_sample(
            content,
            labels,
            policy.grounding,
            key=key,
            id=row_id,
            time=epoch_seconds(given.get("time")) or record.time,
            model=label(call.model if call else given.get("model")),
            response_id=label(call.response_id) if call else None,
            trace_id=trace,
            span_id=span,
            origin=record.origin,
            thumb=thumb,
            always_judge=thumb == Thumb.DOWN and policy.sample_rate > 0,
            human=_number(given.get("human")),
        )

    def _extract_call(self, call: Step, given: FieldMap) -> Extract | Skip:
        if reason := why_no_answer(call):
            return reason
        if is_helper(call) and not self._policies.config.traces.only:
            return Skip.INTERNAL_CALL
        before = [Step(StepKind.RETRIEVAL, reply=passages(given["context"]))] if "context" in given else []
        if self._mask:
            mask = cache(self._mask)
            for step in (call, *before):
                step.hide(mask)
        return extract(call, text_of(call), before) or Skip.INPUT_LOST


def _holds_messages(value: Any) -> bool:
    return isinstance(value, str) and _MESSAGES.match(value) is not None


def _key(record: Record, position: int, tenant: str, row_id: str | None, span: tuple[str, str] | str | None) -> str:
    if span:
        return make_key(SPAN_KEY, record.tenant or "", *span)
    if row_id:
        return make_key("id", tenant, row_id)
    if origin := record.origin:
        return make_key("offset", origin.topic, origin.partition, origin.offset, record.timestamp, position)
    return make_key("random", tenant, uuid.uuid4().hex)


def _extract(given: FieldMap, mask: Callable[[str], str]) -> Extract | Skip:
    answer, question, context = given.get("answer", ""), given.get("question", ""), given.get("context")
    if isinstance(answer, dict) and (text := string(answer, *ANSWER_KEYS, *_CHAIN_KEYS)):
        # A chain returns its answer together with the documents that it used.
        inner = {field: answer[key] for field, key in find_columns(tuple(answer))}
        answer, context = text, inner.get("context") if context is None else context
    if isinstance(answer, bool | list | dict):
        raise Unreadable(Skip.MALFORMED, f"its answer is {_type_name(answer)}, and must be text; name the text in it")
    if isinstance(question, str) and question.startswith('"') and str(answer).startswith('"'):
        question, answer = unquoted(question), unquoted(answer)
    if not (answer := shown_text(str(answer))):
        return Skip.NO_ANSWER
    context = context if isinstance(context, str | list | dict) else None
    found = passages(context)
    documents = [(mask(part.text), part.name and mask(part.name)) for part in found if part.text.strip()]
    uses = [_tool_use(use) for use in items(structured(given.get("tools_called") or None))]
    tools = [(mask(tool_text(call, result)), call.name) for call, result in uses if result.text or not result.lost]
    evidence = documents + tools
    lost = _is_true(given.get("evidence_lost")) or any(part.lost for part in (*found, *(result for _, result in uses)))
    exchange = Exchange(
        answer=mask(answer),
        question=mask(bare_question(question) if isinstance(question, dict) else str(question)),
        evidence=tuple([text for text, _ in evidence]) if context is not None or tools else None,
        evidence_lost=lost,
        history=_history(given["history"], mask) if "history" in given else (),
        instructions=mask(given["instructions"]) if isinstance(given.get("instructions"), str) else "",
        tools_offered=bool(uses) or _is_true(given.get("tools_offered")),
    )
    return Extract(exchange, tuple([name for _, name in evidence]), context is not None and not documents and not lost)


def _tool_use(value: Any) -> tuple[Part, Part]:
    """A call with no recorded output has a lost result. An empty output is an output."""
    use = fields(value)
    call = call_part(string(use, "name"), first(use, "input_parameters", "inputParameters", "arguments", "args"))
    error = use.get("error")
    return call, result_part(error or first(use, "output", "result"), failed=bool(error))


def _history(messages: Any, mask: Mask) -> tuple[Turn, ...]:
    spoken = [part for part in read_prompt(messages) if part.role in (Role.USER, Role.ASSISTANT) and part.text]
    return tuple(Turn("user" if part.role is Role.USER else "assistant", mask(part.text)) for part in spoken)


def _is_true(value: Any) -> bool:
    return _number(value) == 1


def _number(value: Any) -> float | None:
    """None for a blank, and NaN for a value that is no label."""
    text = str(value).strip().lower().replace(",", ".")
    if text in _BLANKS:
        return None
    try:
        number = _VOTES[text] if text in _VOTES else float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _type_name(value: Any) -> str:
    names = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
    return names.get(type(value), "a number")
