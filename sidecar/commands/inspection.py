"""What `tcva inspect` shows: each sample, the series they make, and what to change for those with nothing to judge."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sidecar.commands.mapping_advice import TEXT_ELSEWHERE, mapping_advice
from sidecar.config.policy import Policies
from sidecar.core.records import Sample
from sidecar.core.results import labels_json
from sidecar.traces.skips import REMEDIES, UNSCORED_REMEDIES, Skip
from sidecar.traces.survey import Survey
from tcva.criteria import obstacle

_SHOWN_CHARACTERS, _SHOWN_TEXTS, _SHOWN_SERIES = 300, 5, 50
_SIGNS_OF_A_GAP = {
    "answer": (Skip.NO_CONTENT, Skip.NO_ANSWER, Skip.MALFORMED),
    "question": (Skip.INPUT_LOST, "no_question"),
    "evidence": ("no_evidence",),
}


def sample_json(sample: Sample, survey: Survey | None = None) -> dict[str, Any]:
    shown, exchange = labels_json(sample), sample.exchange
    if exchange is None:
        return shown | {
            "outcome": "skipped",
            "reason": sample.skip,
            "detail": _where(sample),
            "remedy": _remedy(sample.skip or "", survey),
        }
    return (
        shown
        | {
            "question": exchange.question,
            "answer": exchange.answer,
            "evidence": exchange.evidence or (),
            "evidence_lost": exchange.evidence_lost,
            "evidence_names": sample.evidence_names,
            "retrieval": _retrieval(sample),
            "history": [{"role": turn.role, "text": turn.text} for turn in exchange.history],
            "tools_offered": exchange.tools_offered,
        }
        | ({} if sample.human is None else {"human": sample.human})
    )


def _remedy(reason: str, survey: Survey | None) -> str:
    """Capture is on if the call's own span has text."""
    has_text = reason == Skip.NO_CONTENT and survey and any(field.in_call for field in survey.fields(False))
    return TEXT_ELSEWHERE if has_text else REMEDIES[reason]


def _retrieval(sample: Sample) -> str:
    exchange = sample.exchange
    if exchange and exchange.evidence_lost:
        return "lost"
    return "empty" if sample.retrieval_empty else "found" if exchange and exchange.evidence else "none"


def _where(sample: Sample) -> str | None:
    origin = sample.origin
    place = f"{origin.topic}, partition {origin.partition}, offset {origin.offset}" if origin else None
    return ": ".join(filter(None, (place, sample.detail))) or None


def sample_view(sample: Sample) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", min_width=8, no_wrap=True)
    grid.add_column(overflow="fold")
    labels = labels_json(sample)
    names = ("tenant", "domain", "conversation", "model", "prompt_version", "time")
    grid.add_row("id", _text(sample.id or "(none)", "bold"))
    grid.add_row("labels", _text(", ".join(f"{name}={labels[name]}" for name in names if name in labels)))
    exchange = sample.exchange
    if exchange is None:
        grid.add_row("skipped", _text(" at ".join(filter(None, (sample.skip, _where(sample)))), "yellow"))
        return Padding(grid, (0, 0, 1, 0), expand=False)
    grid.add_row("question", _text(exchange.question or "(none)"))
    grid.add_row("answer", _text(exchange.answer))
    evidence = exchange.evidence or ()
    for text, name in zip(evidence[:_SHOWN_TEXTS], sample.evidence_names, strict=False):
        grid.add_row("evidence", _text(f"({name}) {text}" if name else text))
    if len(evidence) > _SHOWN_TEXTS:
        grid.add_row("", f"and {len(evidence) - _SHOWN_TEXTS} more")
    notes = {"lost": "partly or wholly lost", "empty": "retrieval found nothing", "none": "none"}
    if note := notes.get(_retrieval(sample)):
        grid.add_row("evidence", _text(note, "yellow"))
    return Padding(grid, (0, 0, 1, 0), expand=False)


def _text(text: str, style: str = "") -> Text:
    """One line, with nothing in it that a terminal would act on."""
    line = " ".join(text[: 2 * _SHOWN_CHARACTERS].split())
    shown = "".join(each if each.isprintable() else "\ufffd" for each in line[:_SHOWN_CHARACTERS])
    return Text(shown + ("…" if len(line) > _SHOWN_CHARACTERS or len(text) > 2 * _SHOWN_CHARACTERS else ""), style)


class Findings:
    def __init__(self, policies: Policies, survey: Survey | None = None) -> None:
        self._policies, self._survey = policies, survey
        self._seen: Counter[tuple[str, str]] = Counter()
        self._ready: Counter[tuple[str, str]] = Counter()
        self._skips: Counter[str] = Counter()
        self._unscored: Counter[tuple[str, str]] = Counter()

    @property
    def total(self) -> int:
        return self._seen.total()

    def add(self, sample: Sample) -> None:
        series = sample.tenant, sample.domain
        self._seen[series] += 1
        if sample.exchange is None:
            self._skips[sample.skip or ""] += 1
            return
        self._ready[series] += 1
        for criterion in self._policies.of(*series).criteria:
            if reason := obstacle(sample.exchange, criterion):
                self._unscored[criterion.name, reason] += 1

    def views(self) -> Iterator[RenderableType]:
        if not self.total:
            yield (
                "Found no exchange and no model call that the sidecar knows."
                if self._survey and self._survey.fields(True)
                else "Found no exchange and no model call. Check that an instrumentation library traces the calls."
            )
            return
        yield Text(f"{self._ready.total()} to judge, {self._skips.total()} skipped\n", "bold")
        table = Table("tenant", "domain", "to judge", "skipped", "temperature", "sampled", box=None, pad_edge=False)
        for series, count in self._seen.most_common(_SHOWN_SERIES):
            policy, ready = self._policies.of(*series), self._ready[series]
            figures = (ready, count - ready, policy.temperature, f"{policy.sample_rate * 100:g}%")
            table.add_row(*map(_text, series), *map(str, figures))
        yield table
        if len(self._seen) > _SHOWN_SERIES:
            yield f"and {len(self._seen) - _SHOWN_SERIES} more series"
        for reason, count in self._skips.most_common():
            yield from _advice(f"{count} skipped: {reason}", _remedy(reason, self._survey))
        for (criterion, reason), count in self._unscored.most_common():
            yield from _advice(f"{count} with no {criterion} score: {reason}", UNSCORED_REMEDIES[reason])

    def mapping_views(self) -> Iterator[Text]:
        """Where text is that was not read, if an answer, a question or evidence is missing."""
        reasons = {*self._skips, *(reason for _, reason in self._unscored)} if self.total else {Skip.NO_CONTENT}
        missing = {field for field, signs in _SIGNS_OF_A_GAP.items() if not reasons.isdisjoint(signs)}
        for finding, lines in mapping_advice(self._survey, missing) if self._survey else ():
            yield Text("\n") + _text(finding, "yellow")
            yield from (Text("  ") + _text(line) for line in lines)


def _advice(finding: str, remedy: str) -> Iterator[RenderableType]:
    yield Text(f"\n{finding}", "yellow")
    yield Padding(Text(remedy), (0, 0, 0, 2), expand=False)
