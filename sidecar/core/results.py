"""How an exchange ended, and the JSON that shows it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from sidecar.core.records import Sample
from sidecar.core.time import iso_time
from tcva.criteria import FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import NO_USAGE, Assessment, Claim, Unscored, Usage
from tcva.scoring import score_tally
from tcva.verdicts import Verdict


class Outcome(StrEnum):
    JUDGED = "judged"
    SKIPPED = "skipped"
    FAILED = "failed"


def counts_as_refusal(unscored: Iterable[str | None], retrieval_empty: bool) -> bool:
    """What `RefusalSpike` counts: the model declined, or retrieval found nothing. `unscored` has a reason for each
    criterion without a score.
    """
    return retrieval_empty or Unscored.REFUSAL in unscored


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    sample: Sample
    outcome: Outcome
    reason: str | None = None
    """Set unless it was judged."""
    temperature: float
    hallucination: Verdict = Verdict.MINOR
    judge: str = ""
    judge_version: str = ""
    cached: bool = False
    assessments: dict[str, Assessment] = {}
    usage: Usage = NO_USAGE
    doubted: bool | None = None
    """Whether the screen doubted the answer. None if no screen read it."""
    oversampling: float = 1.0
    """How many times likelier it was to be drawn than an answer that the screen did not doubt."""
    overruled: Literal["right", "wrong"] | None = None
    """A person's label of an equal exchange, if it reversed the judge. `assessments` then agree with the label."""

    @property
    def weight(self) -> float:
        """How many answers it stands for in a rate. It may be 0."""
        return self.sample.weight

    @property
    def hallucinated(self) -> bool:
        faithfulness = self.assessments.get(FAITHFULNESS.name)
        return faithfulness is not None and faithfulness.tally.hallucinated(self.hallucination)

    @property
    def refused(self) -> bool:
        unscored = [each.unscored for each in self.assessments.values()]
        return bool(self.assessments) and counts_as_refusal(unscored, self.sample.retrieval_empty)

    def score(self, criterion: str) -> float | None:
        assessment = self.assessments.get(criterion)
        return score_tally(assessment.tally, self.temperature) if assessment and assessment.claims else None

    def to_json(self, text: bool = True) -> dict[str, Any]:
        """The documented form. Without `text` the claims are left out, and no conversation text remains."""
        shown = labels_json(self.sample) | {"outcome": self.outcome}
        if self.reason:
            shown["reason"] = self.reason
        if self.sample.detail:
            shown["detail"] = self.sample.detail
        shown |= {"temperature": self.temperature, "judge": self.judge, "judge_version": self.judge_version}
        if self.sample.retrieval_empty:
            shown["retrieval_empty"] = True
        if self.sample.thumb:
            shown["feedback"] = self.sample.thumb.value
        if self.assessments and self.weight != 1:
            shown["weight"] = round(self.weight, 4)
        if self.oversampling != 1:
            shown["oversampling"] = round(self.oversampling, 4)
        if self.overruled:
            shown["overruled"] = self.overruled
        criteria = {name: self._criterion_json(name, text) for name in self.assessments}
        return shown | {"cached": self.cached, "hallucinated": self.hallucinated, "criteria": criteria}

    def _criterion_json(self, name: str, text: bool) -> dict[str, Any]:
        assessment, exchange = self.assessments[name], self.sample.exchange
        if not assessment.claims:
            return {"score": None, "reason": assessment.unscored}
        shown: dict[str, Any] = {"score": self.score(name), "tally": assessment.tally.nonzero()}
        if text and exchange:
            shown["claims"] = [_claim_json(claim, exchange) for claim in assessment.claims]
        return shown


def labels_json(sample: Sample) -> dict[str, Any]:
    """The labels that results and `tcva inspect` repeat."""
    labels = {"id": sample.id, "time": iso_time(sample.time), "tenant": sample.tenant, "domain": sample.domain}
    optional = ("conversation", "model", "prompt_version", "trace_id", "span_id")
    return labels | {name: value for name in optional if (value := getattr(sample, name))}


def _claim_json(claim: Claim, exchange: Exchange) -> dict[str, Any]:
    shown: dict[str, Any] = {"text": claim.span.text(exchange), "verdict": claim.verdict.value}
    if claim.evidence:
        shown["evidence"] = claim.evidence.text(exchange)
    if claim.more_evidence:
        shown["more_evidence"] = [span.text(exchange) for span in claim.more_evidence]
    if claim.reason:
        shown["reason"] = claim.reason
    return shown
