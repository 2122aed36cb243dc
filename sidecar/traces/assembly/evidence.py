"""Turns a model call, with the steps that led to it, into an exchange."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sidecar.traces.assembly.facts import expects_material, states_facts
from sidecar.traces.assembly.templates import Split, has_empty_context, holds_material, split_message
from sidecar.traces.assembly.tools import lacks_a_result, tool_texts
from sidecar.traces.steps import Part, Role, Step, StepKind
from tcva.exchange import Exchange, Turn

SYSTEM_PROMPT = "system prompt"
USER_MESSAGE = "user message"
_ABOUT_THE_TEMPLATE = re.compile(r"\b(?:answer|question|following|below|you are)\b", re.IGNORECASE)
_RECOGNISABLE = 24
"""This many characters of a document show that a prompt quotes it."""


class Extract(Struct):
    exchange: Exchange
    names: tuple[str, ...] = ()
    retrieval_empty: bool = False


def extract(call: Step, answer: str, before: Sequence[Step] = (), known: Sequence[str] = ()) -> Extract | None:
    """None if the question is lost. `known` are the forms of the question that other spans hold, the surest first."""
    retrieved = _retrieved(before)
    prompt = _with_user(call.prompt)
    given = [*prompt, *(part for part in call.reply if part.role is not Role.ASSISTANT)]
    instructions = "\n\n".join(part.text for part in given if part.role is Role.SYSTEM and part.text)
    turns = _turns(prompt)
    asked = [at for at, turn in enumerate(turns) if turn[0].role is Role.USER]
    last = asked[-1] if asked else len(turns)
    splits = {at: split_message([part.text for part in turns[at]]) for at in asked[:-1]}
    if asked:
        splits[last] = _split_turn(turns[last], given, retrieved or [], instructions, known)
    question = _question(prompt, turns[last] if last in splits else [], splits.get(last), known)
    if question is None:
        return None

    for at in asked:
        # A message of nothing but documents may stand just ahead of the question.
        if at + 1 in splits and (holds_material(text := turns[at][0].text) or expects_material(instructions)):
            splits[at] = Split("", [text] if holds_material(text) or states_facts(text) else [])
    material = [text for split in splits.values() for text in split.material]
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


def _with_user(prompt: list[Part]) -> list[Part]:
    """Some applications send their whole template, question and all, as the system prompt."""
    if len(prompt) == 1 and prompt[0].role is Role.SYSTEM and split_message([prompt[0].text]).material:
        return [replace(prompt[0], role=Role.USER)]
    return prompt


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


def _question(prompt: list[Part], turn: list[Part], split: Split | None, known: Sequence[str]) -> str | None:
    if any(part.role is Role.GAP for part in prompt):
        split = None
    if split and not any(part.lost for part in turn):
        return split.question
    if known:
        return split_message(known[:1]).question
    if not (split and split.question and all(part.text for part in turn)):
        return None
    # A question that stands ahead of the documents survives a cut among them. Instructions there are no question.
    if _ABOUT_THE_TEMPLATE.search(split.question) and not split.question.endswith("?"):
        return None
    return None if any(part.lost and part.text.rstrip().endswith(split.question) for part in turn) else split.question


def _retrieved(before: Sequence[Step]) -> list[Part] | None:
    """None if nothing was searched. A reranker's choice replaces the candidates."""
    searches = [step for step in before if step.kind is StepKind.RERANK and not any(part.lost for part in step.reply)]
    searches = searches or [step for step in before if step.kind is StepKind.RETRIEVAL]
    return [part for step in searches for part in step.reply] if searches else None


def _split_turn(
    turn: list[Part], given: list[Part], retrieved: list[Part], instructions: str, known: Sequence[str]
) -> Split:
    texts = [part.text for part in turn]
    whole = "\n\n".join(texts)
    if retrieved:
        expects = any(part.lost or part.text[:_RECOGNISABLE] in whole for part in retrieved)
        if not expects and whole.strip() in known:
            return Split(whole.strip())  # The user wrote all of it, and the documents are elsewhere.
    else:
        elsewhere = any(part.role in (Role.RESULT, Role.DOCUMENT) for part in given)
        expects = expects_material(instructions) and not elsewhere and not states_facts(instructions)
    return split_message(texts, [each for each in known if each != whole.strip()], expects)


def _gather(
    given: list[Part], before: Sequence[Step], retrieved: list[Part], instructions: str, material: list[str]
) -> dict[str, str]:
    """Each evidence text, with its name."""
    whole = [part for part in retrieved if not part.lost]
    around = [*((text, USER_MESSAGE) for text in material), (instructions, SYSTEM_PROMPT)]
    carved = [_carve(text, whole) for text, _ in around]
    # The prompt shows which documents the model got, unless it is cut or reworded them all.
    if whole and not any(part.lost for part in given):
        quoted = [document for _, documents in carved for document in documents]
        prompt = "\n".join(part.text for part in given if part.role is not Role.ASSISTANT)
        if quoted or any(part.text[:_RECOGNISABLE] in prompt for part in whole if part.text not in prompt):
            whole = quoted
    evidence = {part.text: part.name for part in (*whole, *given) if part.role is Role.DOCUMENT and part.text}
    evidence |= tool_texts(given, before)
    for (text, name), (rest, _) in zip(around, carved, strict=True):
        # Beside other evidence even bare instructions count, since an answer may repeat them.
        counts = bool(evidence) if name == SYSTEM_PROMPT else rest == text
        if rest and (counts or states_facts(rest)):
            evidence.setdefault(rest, name)
    return evidence


def _carve(text: str, documents: list[Part]) -> tuple[str, list[Part]]:
    """Returns the text without the documents that it quotes, whole or cut short, and those documents."""
    quoted, holes, at = [], [], 0
    for document in documents:
        # Documents mostly come in the retriever's order, which makes this one pass.
        start = text.find(head := document.text[:_RECOGNISABLE], at)
        if start < 0 or not document.text.startswith(text[start : start + len(document.text)]):
            start = text.find(document.text) if head in text else -1
        if start >= 0:
            quoted.append(document)
            if len(head) == _RECOGNISABLE:
                holes.append((start, at := start + len(document.text)))
    rest, at = [], 0
    for start, end in sorted(holes):
        rest.append(text[at:start])
        at = max(at, end)
    return "".join([*rest, text[at:]]).strip(), quoted


def _found_nothing(given: list[Part], instructions: str, split: Split | None) -> bool:
    if (split and split.empty_context and not split.material) or has_empty_context(instructions):
        return True
    searches = {part.id for part in given if part.role is Role.CALL and re.search("search|retriev", part.name.lower())}
    results = [part.text for part in given if part.role is Role.RESULT and part.id in searches]
    return bool(results) and all(text == "[]" for text in results)


def _is_lost(call: Step, given: list[Part], before: Sequence[Step], retrieved: list[Part], has_evidence: bool) -> bool:
    searched = any(part.role in (Role.RESULT, Role.DOCUMENT) for part in call.reply)
    if call.resumes or not call.prompt or ((call.hosted_search or call.stopped_for_tool) and not searched):
        return True
    if lacks_a_result(given, before) or (retrieved and not has_evidence):
        return True
    holes = [part for part in given if part.lost and part.role in (Role.SYSTEM, Role.USER, Role.DOCUMENT)]
    if any(part.role is Role.GAP for part in given) and (not holes or call.tools_offered):
        return True
    # A prompt that breaks off among the retrieved documents is made whole by them.
    heads = [] if any(part.lost for part in retrieved) else [part.text[:_RECOGNISABLE] for part in retrieved]
    return any(not any(head in hole.text for head in heads) for hole in holes)
