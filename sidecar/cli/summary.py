"""Results added up for a terminal."""

import heapq
from collections import Counter, defaultdict

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sidecar.core.results import Outcome, Result
from sidecar.core.series import Series
from tcva.criteria import FAITHFULNESS
from tcva.estimates import SUMS, Floats, estimate, sums
from tcva.judgement import NO_USAGE
from tcva.verdicts import RANK

_WORST_SHOWN, _SERIES_SHOWN, _CLAIM_SHOWN = 5, 30, 160
_LEGEND = "Flagged: called hallucinated by the judge. Ranges are 95% intervals.\n"


def plain(text: str, style: str = "") -> Text:
    """Text from a conversation, with nothing that a terminal would act on."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)


class _Totals:
    def __init__(self) -> None:
        self.answers = 0
        self.temperature = 0.0
        self.hallucinated = np.zeros(len(SUMS))
        self.scores: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(SUMS)))

    def cells(self, criteria: list[str]) -> list[str]:
        """Each figure, with its interval and its count below it."""
        figures = [*((self.scores[name], ".3f") for name in criteria), (self.hallucinated, ".1%")]
        return [
            f"{each.value:{style}}\n{each.low:{style}} to {each.high:{style}}\nof {each.answers:.0f}"
            if (each := estimate(totals)).answers
            else "-"
            for totals, style in figures
        ]


class Summary:
    def __init__(self) -> None:
        self._series: defaultdict[Series, _Totals] = defaultdict(_Totals)
        self._outcomes: Counter[str] = Counter()
        self._unscored: Counter[str] = Counter()
        self._worst: list[tuple[float, int, Result]] = []
        self._cached, self._usage = 0, NO_USAGE

    def add(self, result: Result) -> None:
        self._outcomes[f"{result.outcome} ({result.reason})" if result.reason else result.outcome] += 1
        self._cached += result.cached
        self._usage += result.usage
        if result.outcome != Outcome.JUDGED:
            return
        totals = self._series[Series(result.sample.tenant, result.sample.domain)]
        totals.answers += 1
        totals.temperature = result.temperature
        for criterion, assessment in result.assessments.items():
            if (score := result.score(criterion)) is None:
                self._unscored[f"{criterion} ({assessment.unscored})"] += 1
            else:
                totals.scores[criterion] += sums(score, result.weight)
                if criterion == FAITHFULNESS.name:
                    totals.hallucinated += sums(result.hallucinated, result.weight)
        if result.hallucinated:
            heapq.heappush(self._worst, (-(result.score(FAITHFULNESS.name) or 0), self._outcomes.total(), result))
            if len(self._worst) > _WORST_SHOWN:
                heapq.heappop(self._worst)

    def __rich__(self) -> RenderableType:
        table: list[RenderableType] = [self._table(), Text(_LEGEND, "dim")] if self._series else []
        return Group(*table, *self._worst_claims(), *self._counts())

    def _table(self) -> Table:
        criteria = list(dict.fromkeys(name for totals in self._series.values() for name in totals.scores))
        busiest = sorted(self._series, key=lambda series: -self._series[series].answers)[:_SERIES_SHOWN]
        hidden = len(self._series) - len(busiest)
        table = Table("tenant", "domain", box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        table.caption = f"and {hidden} more series" if hidden else None
        for heading in ("T", "answers", *criteria, "flagged"):
            table.add_column(plain(heading), justify="right", overflow="fold")
        for series in sorted(busiest):
            totals = self._series[series]
            table.add_row(*map(plain, series), f"{totals.temperature:g}", str(totals.answers), *totals.cells(criteria))
        return table

    def _worst_claims(self) -> list[Text]:
        lines = []
        for _, _, result in sorted(self._worst, reverse=True):
            claim = max(result.assessments[FAITHFULNESS.name].claims, key=lambda claim: RANK[claim.verdict])
            text = claim.span.text(result.sample.exchange) if result.sample.exchange else ""
            text = text if len(text) <= _CLAIM_SHOWN else f"{text[:_CLAIM_SHOWN]}..."
            name = plain(f"  [{result.sample.id}]" if result.sample.id else "", "dim")
            lines.append(Text.assemble((f"  {claim.verdict:<6} ", "red"), plain(text), name))
        return [Text("Least supported claims", "bold"), *lines, Text()] if lines else []

    def _counts(self) -> list[Text]:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{count} {name}" for name, count in counts.most_common())

        lines = [f"Exchanges: {listed(self._outcomes) or 'none'}; {self._cached} from the cache."]
        if self._unscored:
            lines.append(f"Judged with no score for: {listed(self._unscored)}.")
        if (usage := self._usage).calls:
            cost = f", ${usage.usd:.4f}" if usage.usd else ""
            lines.append(f"Judge: {usage.calls} calls, {usage.tokens:,} tokens{cost}.")
        return list(map(plain, lines))
