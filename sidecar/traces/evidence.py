"""Turns a model call, with the steps that led to it, into an exchange."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from sidecar.traces.facts import expects_material, states_facts
from sidecar.traces.steps import Kind, Part, Role, Step
from sidecar.traces.templates import Split, has_empty_context, split_message
from tcva.exchange import Exchange, Turn

SYSTEM_PROMPT = "system prompt"
USER_MESSAGE = "user message"
_RECOGNISABLE = 24
"""This many characters of a document show that a prompt quotes it."""


class Extract(Struct):
    exchange: Exchange
    names: tuple[str, ...] = ()
    retrieval_empty: bool = False


def extract(call: Step, answer: str, before: Sequence[Step] = (), known: Sequence[str] = ()) -> Extract | None:
    """None if the question is lost. `known` are the forms of the question that other spans hold, the surest first."""
    retrieved = _retrieved(before)
    given = [*call.prompt, *(part for part in call.reply if part.role is not Role.ASSISTANT)]
    instructions = "\n\n".join(part.text for part in given if part.role is Role.SYSTEM and part.text)
    expects = bool(retrieved) or expects_material(instructions)
    turns = _turns(call.prompt)
    last = max((at for at, turn in enumerate(turns) if turn[0].role is Role.USER), default=len(turns))
    splits = {
        at: split_message([part.text for part in turn], known if at == last else (), expects and at == last)
        for at, turn in enumerate(turns)
        if turn[0].role is Role.USER
    }
    question = _question(call, turns[last] if last in splits else [], splits.get(last), known)
    if question is None:
        return None

    material = [text for split in splits.values() for text in _material(split)]
    # A message of nothing but documents, sent just ahead of the question.
    ahead = [at for at in splits if at + 1 in splits and (expects or _is_material(turns[at][0].text))]
    material += [splits[at].question for at in ahead if states_facts(splits[at].question)]
    evidence = _gather(given, before, retrieved or [], instructions, material)
    empty = retrieved == [] or (not retrieved and _found_nothing(given, instructions, splits.get(last)))
    history = [
        Turn("user", splits[at].question) if at in splits else Turn("assistant", "\n".join(p.text for p in turn))
        for at, turn in enumerate(turns[:last])
    ]
    exchange = Exchange(
        answer=answer,
        question=question,
        evidence=tuple(evidence) if evidence or empty else None,
        evidence_lost=_is_lost(call, given, before, retrieved or [], bool(evidence)),
        history=tuple(turn for turn in history if turn.text),
        instructions=instructions,
        tools_offered=call.tools_offered or any(part.role is Role.CALL for part in given),
    )
    return Extract(exchange, tuple(evidence.values()), empty)


def _turns(prompt: Iterable[Part]) -> list[list[Part]]:
    turns: list[list[Part]] = []
    open_turn = False
    for part in prompt:
        open_turn = open_turn and part.continues
        if part.role in (Role.USER, Role.ASSISTANT):
            if not open_turn:
                turns.append([])
            turns[-1].append(part)
            open_turn = True
    return turns


def _question(call: Step, turn: list[Part], split: Split | None, known: Sequence[str]) -> str | None:
    if any(part.role is Role.GAP for part in call.prompt):
        return next(iter(known), None)
    if split is None:
        whole = any(part.role is not Role.SYSTEM for part in call.prompt) and not any(p.lost for p in call.prompt)
        return next(iter(known), "" if whole else None)
    if not any(part.lost for part in turn):
        return split.question
    cut_off = not split.question or any(p.lost and p.text.rstrip().endswith(split.question) for p in turn)
    return next(iter(known), None if cut_off or not all(part.text for part in turn) else split.question)


def _retrieved(before: Sequence[Step]) -> list[Part] | None:
    """None if nothing was searched. A reranker's choice replaces the candidates."""
    searches = [step for step in before if step.kind is Kind.RERANK and not any(part.lost for part in step.reply)]
    searches = searches or [step for step in before if step.kind is Kind.RETRIEVAL]
    return [part for step in searches for part in step.reply] if searches else None


def _material(split: Split) -> list[str]:
    """Without the template's own instructions, unless they stand in one text with the documents."""
    if split.empty_context:
        return [text for text in split.material if states_facts(text) and not has_empty_context(text)]
    longest = max(split.material, key=len, default="")
    return [text for text in split.material if states_facts(text) or (text is longest and not _is_order(text))]


def _is_order(text: str) -> bool:
    return len(text) < 300 and not _is_material(text)


def _is_material(text: str) -> bool:
    return len(text) > 600 or re.match(r"\s*(?:<\w+|#+ \w|[^\n.?!]{1,40}[:：]\s*\S|\[\d)", text) is not None


def _gather(
    given: list[Part], before: Sequence[Step], retrieved: list[Part], instructions: str, material: list[str]
) -> dict[str, str]:
    """Each evidence text, with its name."""
    tools = _tool_texts(given, before)
    around = [(text, USER_MESSAGE) for text in material] + [(instructions, SYSTEM_PROMPT)]
    whole = [part for part in retrieved if not part.lost]
    prompt = "\n".join(part.text for part in given if part.role is not Role.ASSISTANT) if whole else ""
    quoted = [part for part in whole if part.text[:_RECOGNISABLE] in prompt]
    # The prompt shows which documents the model got, unless it is cut or reworded them.
    exact = quoted and not any(part.lost for part in given)
    if exact:
        outside_tools = "\n".join(text for text, _ in around)
        whole = [part for part in quoted if part.text in outside_tools]
    evidence = {part.text: part.name for part in (*whole, *given) if part.role is Role.DOCUMENT and part.text}
    evidence |= tools
    for text, name in around:
        rest = _without(text, whole)
        # Beside other evidence even bare instructions count, since an answer may repeat them.
        counts = bool(evidence) if name == SYSTEM_PROMPT else rest == text
        if rest and (counts or states_facts(rest)):
            evidence.setdefault(rest, name)
    return evidence


def _without(text: str, documents: list[Part]) -> str:
    """The text less the documents that it quotes, and less the start of one that it breaks off in."""
    for document in documents:
        if len(document.text) >= _RECOGNISABLE:
            text = text.replace(document.text, "")
            start = text.rfind(document.text[:_RECOGNISABLE])
            if start >= 0 and document.text.startswith(text[start:]):
                text = text[:start]
    return text.strip()


def _tool_uses(given: list[Part], before: Sequence[Step]) -> list[tuple[Part, Part | None]]:
    """Each call with its result. Tool spans fill in what the prompt lacks."""
    spans = [(step.reply[0], step.reply[1]) for step in before if step.kind is Kind.TOOL]
    recorded = {call.id: (call, result) for call, result in spans if call.id}
    uses: list[tuple[Part, Part | None]] = []
    waiting: dict[str, list[int]] = {}
    for part in given:
        if part.role is Role.CALL:
            waiting.setdefault(part.id, []).append(len(uses))
            uses.append((part, None))
        elif part.role is Role.RESULT:
            call, result = recorded.get(part.id, (Part(Role.CALL, name=part.name), part))
            result = result if part.lost else Part(Role.RESULT, part.text, failed=part.failed or result.failed)
            # Without ids, results come in the order of their calls.
            places = waiting.get(part.id) or waiting.get("")
            if places:
                at = places[0] if result.lost and part.id else places.pop(0)
                uses[at] = (uses[at][0], result)
            else:
                uses.append((call, result))
    if uses and not any(part.role is Role.GAP for part in given):
        return uses
    seen = {call.id for call, result in uses if result and not result.lost}
    whole = [use for use in uses if use[0].id not in recorded or use[0].id in seen]
    return whole + [(call, result) for call, result in spans if not call.id or call.id not in seen]


def _tool_texts(given: list[Part], before: Sequence[Step]) -> dict[str, str]:
    uses = [
        (call, result) for call, result in _tool_uses(given, before) if not result or result.text or not result.lost
    ]
    return {tool_text(call, result): call.name for call, result in uses}


def tool_text(call: Part, result: Part | None) -> str:
    head = f"Tool {'_'.join(call.name.split()) or 'unnamed'}({call.text})"
    if result is None:
        return f"{head} gave no result."
    return f"{head} {'failed' if result.failed else 'returned'}:\n{result.text}"


def _found_nothing(given: list[Part], instructions: str, split: Split | None) -> bool:
    if (split and split.empty_context and not _material(split)) or has_empty_context(instructions):
        return True
    searches = {part.id for part in given if part.role is Role.CALL and re.search("search|retriev", part.name.lower())}
    results = [part.text for part in given if part.role is Role.RESULT and part.id in searches]
    return bool(results) and all(text == "[]" for text in results)


def _is_lost(call: Step, given: list[Part], before: Sequence[Step], retrieved: list[Part], has_evidence: bool) -> bool:
    searched = any(part.role in (Role.RESULT, Role.DOCUMENT) for part in call.reply)
    if call.resumes or not call.prompt or ((call.hosted_search or call.stopped_for_tool) and not searched):
        return True
    if any(result and result.lost for _, result in _tool_uses(given, before) if _shows_tools(given)):
        return True
    if retrieved and not has_evidence:
        return True
    holes = [part for part in given if part.lost and part.role in (Role.SYSTEM, Role.USER, Role.DOCUMENT)]
    if any(part.role is Role.GAP for part in given) and (not holes or call.tools_offered):
        return True
    # A prompt that breaks off among the retrieved documents is made whole by them.
    heads = [] if any(part.lost for part in retrieved) else [part.text[:_RECOGNISABLE] for part in retrieved]
    return any(not any(head in hole.text for head in heads) for hole in holes)


def _shows_tools(given: list[Part]) -> bool:
    return any(part.role in (Role.CALL, Role.RESULT) for part in given)
