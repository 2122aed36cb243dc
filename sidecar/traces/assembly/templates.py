"""Tells the question in a user message from the material that an application put around it."""

import re
from collections.abc import Sequence

from msgspec import Struct

from sidecar.traces.assembly.facts import gives_role, states_facts
from sidecar.traces.messages.shown import marked_fields
from sidecar.traces.reprs import structured
from sidecar.traces.values import decoded, fields, to_json

_QUESTION = (
    r"(?:(?:the |my )?(?:user|customer|current|original|follow[- ]?up)(?:'s)?[ _])?(?:question|query)|user[ _](?:input|"
    r"message|request)|pregunta|consulta|pergunta|frage|domanda|vraag|вопрос|質問|问题|問題|질문"
)
_CONTEXT = (
    r"(?:(?:retrieved|relevant|reference|supporting|provided|search|additional|start|begin)[ _])?"
    r"(?:contexts?|documents?|docs|"
    r"sources?|passages?|excerpts?|snippets?|chunks?|references?|knowledge(?:[ _]base)?|articles?|facts|evidence|notes|"
    r"background|information)|"
    r"(?:search|retrieval)[ _]results?|(?:context|relevant|retrieved) information(?: is below)?|contexto|contexte|"
    r"kontext|contesto|documentos|dokumente|fuentes|quellen|контекст|コンテキスト|文脈|参考(?:資料|情報|资料)|資料|上下文|资料|문맥"
)
_ANSWER = (
    r"(?:helpful |final |your )?answer|response|assistant|respuesta|resposta|antwort|réponse|risposta|ответ|回答|답변"
)


def _heading(words: str) -> str:
    opening = r"[ \t]{0,8}(?:#{1,6} ?|\*\*|\[|【|(?:here (?:is|are)|use|answer) (?:th\w+|some) (?:following )?)?"
    closing = r"(?: ?\d{1,3}| is| block)?(?:(?:\*\*)? ?[:：](?:\*\*)?|[\]】]|(?:\*\*|\.)?\r?$)"
    return f"{opening}(?:{words}){closing}"


_HEADING = re.compile(
    rf"^(?:(?P<question>{_heading(_QUESTION)})|(?P<context>{_heading(_CONTEXT)})|{_heading(_ANSWER)})",
    re.IGNORECASE | re.MULTILINE,
)
_INLINE_QUESTION = re.compile(r"(?<=[ .])(?:Question|QUESTION|Query): |(?<=\n)(?:User|Customer|Human): ")
_SHORT_QUESTION = re.compile(r"(?<=\n)Q: ")
_FIRST_PERSON = re.compile(r"\s*(?:I|I'm|I've|My) ")
_SLOT = re.compile(r"context|document|result", re.IGNORECASE)
_ANSWERED = re.compile(r"\n(?:A|Answer): *\S[^\n]*\n\s*\S")
_INSTRUCTS = re.compile(
    r"(?:please )?(?:answer|respond|reply|use|cite|remember|instructions?|if the|only)\b", re.IGNORECASE
)
_QUESTION_TAG = re.compile(rf"<({_QUESTION})>", re.IGNORECASE)
_CONTEXT_TAG = re.compile(rf"<({_CONTEXT})(?: [^<>]{{0,300}})?>", re.IGNORECASE)
_NOTHING = re.compile(
    r"(?:none|null|n/a|empty|no (?:\w+ ){0,2}(?:documents?|results?|context|information|matches)(?: \w+){0,2})?",
    re.IGNORECASE,
)
_FRAME = " \t\r\n-=_*`\"'[](){}.:"
_PARAGRAPH = re.compile(r"\n[ \t\r]*\n\s*")
_POINTS_AT_TEXT = re.compile(
    r"summar|tl;?dr|\b(?:based on|according to|using|from|given) (?:only )?(?:the|this|these) (?:\w+ )?(?:above|below|"
    r"following|context|text|article|document|passage|note|information|transcript|source|excerpt)|resum[ea]|zusammen|要約|总结",
    re.IGNORECASE,
)
# What LangChain4j, Spring AI and Genkit put between the user's message and the documents.
_APPENDED = re.compile(
    r"\n(?:Answer using the following information:|Context information is below, surrounded by -+|"
    r"Use the following information to complete your task:)[ \t\r]*\n"
)
_ANNOUNCEMENT = re.compile(
    r"\n(?:please )?(?:answer|reply|respond|use|base|consider|refer|here)\b[^\n]{0,60}\b(?:information|context|"
    r"documents?|passages?|sources|excerpts?|articles?|results)\b[^\n]{0,60}:[ \t\r]*\n",
    re.IGNORECASE,
)
_RULED = re.compile(r"\s*-{10,}\r?\n(.*)^-{10,}\r?$", re.DOTALL | re.MULTILINE)
_FORMAT_REMINDER = re.compile(r"\nRespond with (?:the corresponding output fields|a JSON object in the following).*")
_PASTED_LENGTH = 200
_LONGEST_INSTRUCTIONS = 1000


class Split(Struct):
    question: str
    material: list[str] = []
    frame: list[str] = []
    """Text that may be material, or only the template's instructions."""
    empty_context: bool = False
    """The template has a place for documents, with none in it."""


def split_message(texts: Sequence[str], known: Sequence[str] = (), expects_material: bool = False) -> Split:
    """`texts` are the parts of one message. `known` are questions that the rest of the trace shows."""
    text = "\n\n".join(texts)
    split = (
        _by_keys(text)
        or _by_fields(text)
        or _by_announcement(text, _APPENDED)
        or _by_tags(text)
        or _by_headings(text)
        or (expects_material and _by_known(text, known))
        or _by_announcement(text, _ANNOUNCEMENT)
        or _by_parts(texts)
    )
    split = split or _by_paragraphs(text, expects_material)
    if not split:
        return Split(text.strip())
    # Templates go on after the question, with instructions that the user never wrote.
    head, *rest = _PARAGRAPH.split(split.question.strip(), maxsplit=1)
    trimmed = head if rest and _asks(head) and _INSTRUCTS.match(rest[0]) else split.question
    question = next((each for each in known if _stands_alone(each, split.question)), trimmed)
    frame = [*split.frame, split.question.replace(question, "")]
    kept = split.material + [each for each in frame if holds_material(each) or states_facts(each)]
    material = [
        each.strip() for each in kept if not _NOTHING.fullmatch(each.strip(_FRAME)) and not has_empty_context(each)
    ]
    material = [passage for each in material for passage in _listed(each)]
    return Split(question.strip(), material, empty_context=split.empty_context or has_empty_context(text))


def _listed(material: str) -> list[str]:
    """A template may print a list of passages, with their quotes and line breaks escaped."""
    if "[" not in material[:40]:
        return [material]
    tagged = _tagged(_CONTEXT_TAG, material)
    is_only_tag = tagged and not (tagged[0] + tagged[2]).strip()
    held = structured(tagged[1] if tagged and is_only_tag else material)
    is_texts = isinstance(held, list) and held and all(isinstance(each, str) for each in held)
    return [each for each in held if each.strip()] if is_texts else [material]


def holds_material(text: str) -> bool:
    """Whether it is marked as documents, or is too long to be instructions."""
    if len(text) > _LONGEST_INSTRUCTIONS or _tagged(_CONTEXT_TAG, text):
        return True
    return any(heading["context"] for heading in _HEADING.finditer(text))


def has_empty_context(text: str) -> bool:
    """Whether the text has a section for documents, and every such section is empty."""
    if tagged := _tagged(_CONTEXT_TAG, text):
        bodies = [tagged[1]]
    else:
        headings = list(_HEADING.finditer(text))
        ends = [heading.start() for heading in headings[1:]] + [len(text)]
        bodies = [text[each.end() : end] for each, end in zip(headings, ends, strict=False) if each["context"]]
        # An empty "Sources:" or "Notes:" may be the form that the answer is to take.
        bodies = bodies if any(_SLOT.search(each["context"] or "") for each in headings) else []
    return bool(bodies) and all(_NOTHING.fullmatch(body.strip(_FRAME)) for body in bodies)


def _tagged(tag: re.Pattern[str], text: str) -> tuple[str, str, str] | None:
    """The text before, inside and after a tag. Instructions may name the tag before it is used."""
    names = dict.fromkeys(match[1] for match in tag.finditer(text))
    for name in list(names)[:8]:
        if (end := text.rfind(f"</{name}>")) < 0:
            continue
        openings = [match for match in tag.finditer(text, 0, end) if match[1] == name]
        real = [match for match in openings if not text.startswith((" tag", f"</{name}> "), match.end())]
        if real:
            return text[: real[0].start()], text[real[0].end() : end], text[end + len(name) + 3 :]
    return None


def _by_keys(text: str) -> Split | None:
    values = dict(fields(decoded(text)))
    key = next((key for key in values if re.fullmatch(_QUESTION, key, re.IGNORECASE)), None)
    if key is None or not isinstance(question := values.pop(key), str):
        return None
    return Split(question, [to_json(values)] if any(values.values()) else [])


def _by_fields(text: str) -> Split | None:
    values = marked_fields(_FORMAT_REMINDER.sub("", text)) if text.startswith("[[") else {}
    if not values:
        return None
    named = [name for name in values if re.fullmatch(_QUESTION, name, re.IGNORECASE)]
    question = values.pop(named[0] if named else min(values, key=lambda n: (not _asks(values[n]), len(values[n]))))
    # An agent's own thoughts are in its trajectory, beside what its tools returned.
    return Split(question, [value for name, value in values.items() if not name.startswith(("thought_", "tool_"))])


def _by_announcement(text: str, announcement: re.Pattern[str]) -> Split | None:
    """The question comes first, and a line announces the documents."""
    if not (line := announcement.search(text)) or not (before := text[: line.start()].strip()):
        return None
    after = text[line.end() :]
    is_question = announcement is _APPENDED or _asks(before) or not (_asks(after) or gives_role(before))
    # Some templates have the same words after their instructions, and the question at the end.
    last = _HEADING.match(after.rstrip().removesuffix("Answer:").rstrip().rpartition("\n")[2])
    if not is_question or (last and last["question"] and not _asks(before)):
        return None
    documents = ruled[1] if (ruled := _RULED.match(after)) else after
    # Quarkus joins the system prompt and the messages with line breaks.
    instructions, _, question = before.rpartition("\n") if gives_role(before) else ("", "", before)
    return Split(question, [documents], [instructions], empty_context=not documents.strip())


def _by_tags(text: str) -> Split | None:
    if "</" not in text:
        return None
    if tagged := _tagged(_QUESTION_TAG, text):
        return Split(tagged[1], frame=[tagged[0], tagged[2]])
    if tagged := _tagged(_CONTEXT_TAG, text):
        before, inside, after = tagged
        outside = _by_headings(f"{before}\n{after}")
        if outside:
            return Split(outside.question, [inside, *outside.material], outside.frame)
        asks_first = _asks(before) and not _asks(after)
        return Split(before, [inside], [after]) if asks_first or not after.strip() else Split(after, [inside], [before])
    return None


def _by_headings(text: str) -> Split | None:
    headings = list(_HEADING.finditer(text))
    questions = [each for each in headings if each["question"]]
    context = next((each for each in headings if each["context"]), None)
    if context and _FIRST_PERSON.match(text, context.end()):
        return None  # Users write such headings too.
    if not questions and context:
        questions = list(_INLINE_QUESTION.finditer(text, context.end()))
    questions = questions or list(_SHORT_QUESTION.finditer(text))
    if (
        questions
        and _ANSWERED.search(text, questions[-1].end())
        and not (context and questions[0].start() < context.start())
    ):
        questions = []  # The last one has its answer, so they are all part of the documents.
    if questions:
        # Documents have questions of their own, so it is the one before them, or else the last.
        ahead = [each for each in questions if context and each.start() < context.start()]
        label = (ahead or questions)[-1]
        end = next((each.start() for each in headings if each.start() >= label.end()), len(text))
        return Split(text[label.end() : end].rstrip().removesuffix("\nA:"), frame=[text[: label.start()], text[end:]])
    if not context:
        return None
    before, after = text[: context.start()], text[context.start() :]
    *material, last = _PARAGRAPH.split(after.strip())
    lines, _, line = last.rpartition("\n")
    if lines and _asks(line):
        material, last = [*material, lines], line
    if material and not _asks(before) and (_asks(last) or not before.strip()):
        return Split(last, [before + "\n\n".join(material)])
    return Split(before, [after]) if before.strip() else None


def _by_known(text: str, known: Sequence[str]) -> Split | None:
    for question in known:
        if _stands_alone(question, text):
            before, _, after = text.rpartition(question)
            return Split(question, frame=[before, after])
    return None


def _stands_alone(question: str, text: str) -> bool:
    """A search query may be a few words out of the question, and then it does not end a line."""
    before, found, after = text.rpartition(question)
    starts = not before or before.rstrip(" ")[-1:] in '\n:：>"' or (_asks(question) and len(before) > _PASTED_LENGTH)
    return bool(found) and starts and after.lstrip(" ")[:1] in '\r\n<"'


def _by_parts(texts: Sequence[str]) -> Split | None:
    if len(texts) < 2:
        return None
    at = max(range(len(texts)), key=lambda at: (_asks(texts[at]), len(texts[at]) < _PASTED_LENGTH, at))
    return Split(texts[at], frame=[*texts[:at], *texts[at + 1 :]])


def _by_paragraphs(text: str, expects_material: bool) -> Split | None:
    """A text that is pasted above or below a request."""
    paragraphs = _PARAGRAPH.split(text.strip())
    if len(paragraphs) < 2 and expects_material:
        paragraphs = text.strip().split("\n")
    if len(paragraphs) < 2:
        return None
    head, tail = paragraphs[0], paragraphs[-1]
    points = [len(each) < 400 and _POINTS_AT_TEXT.search(each) is not None for each in (head, tail)]
    if not (expects_material or any(points) or head.startswith("[1] ")):
        return None
    if not _asks(tail) and (_asks(head) or (points[0] and not points[1])):
        return Split(head, ["\n\n".join(paragraphs[1:])])
    return Split(tail, ["\n\n".join(paragraphs[:-1])])


def _asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))
