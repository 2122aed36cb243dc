"""Gives an answer the question and the evidence that the config's names found anywhere in its trace."""

from collections.abc import Sequence

from sidecar.traces.assembly.templates import split_message
from sidecar.traces.steps import Part, Role, Step, StepKind


def use_named(call: Step, steps: Sequence[Step], since: int) -> list[Step]:
    """Puts the named question in the call's prompt, and returns the named evidence as a search.

    `steps` are in order of time, and `since` is the start of the trace's previous answer.
    """
    if not (call.named_answer or any(step.named for step in steps)):
        return []
    near = [step for step in steps if step.start <= call.end and (step.start > since or step.end >= call.end)]
    named = [part for step in near for part in step.named]
    question = next((part for part in reversed(named) if part.role is Role.USER), None)
    if call.named_answer and not call.prompt:
        _take_prompt(call, near, has_question=question is not None)
    if question:
        call.prompt = _asking(call.prompt, question)
    documents = [part for part in named if part.role is Role.DOCUMENT]
    return [Step(StepKind.RETRIEVAL, reply=[part for part in documents if part.text or part.lost])] if documents else []


def _take_prompt(call: Step, near: list[Step], has_question: bool) -> None:
    """A span around the model's call has the answer, but only that call shows what the model was given."""
    models = [step for step in near if step.kind is StepKind.CALL and step.prompt and step.answer]
    model = next((step for step in models if step.output == call.output), models[-1] if models else None)
    if model:
        call.prompt, call.model, call.tools_offered = list(model.prompt), model.model, model.tools_offered
        call.reply[:0] = [part for part in model.reply if part.role is not Role.ASSISTANT]
        call.resumes, call.hosted_search = model.resumes, model.hosted_search
    elif not has_question:
        call.prompt = [Part(Role.USER, next((step.question for step in near if step.question), ""))]


def _asking(prompt: list[Part], question: Part) -> list[Part]:
    """The question takes the place of the last user message, whose documents stay."""
    at = max((at for at, part in enumerate(prompt) if part.role is Role.USER), default=None)
    if at is None:
        return [*prompt, question]
    message = prompt[at]
    material = split_message([message.text], [question.text], question.text in message.text).material
    documents = [Part(Role.DOCUMENT, text) for text in material] + [Part(Role.DOCUMENT, lost=True)] * message.lost
    return [*prompt[:at], *documents, question, *prompt[at + 1 :]]
