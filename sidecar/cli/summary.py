"""Results added up for a terminal."""

import heapq
from collections import Counter, defaultdict

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sidecar.core.results import Outcome, Result
from sidecar.core.series import Series
from tcva.criteria import FAITHFULNESS
from tcva.judgement import NO_USAGE
from tcva.verdicts import RANK

_WORST_SHOWN, _SERIES_SHOWN, _CLAIM_SHOWN = 5, 30, 160


def plain(text: str, style: str = "") -> Text:
    """Text from a conversation, with nothing that a terminal would act on."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)


class _Totals:
    def __init__(self) -> None:
        self.answers = self.hallucinated = 0
        self.temperature = 0.0
        self.scored: Counter[str] = Counter()
        self.sums: defaultdict[str, float] = defaultdict(float)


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
                totals.scored[criterion] += 1
                totals.sums[criterion] += score
        if result.hallucinated:
            totals.hallucinated += 1
            heapq.heappush(self._worst, (-(result.score(FAITHFULNESS.name) or 0), self._outcomes.total(), result))
            if len(self._worst) > _WORST_SHOWN:
                heapq.heappop(self._worst)

    def __rich__(self) -> RenderableType:
        return Group(*([self._table()] if self._series else []), *self._worst_claims(), *self._counts())

    def _table(self) -> Table:
        criteria = list(dict.fromkeys(name for totals in self._series.values() for name in totals.scored))
        busiest = sorted(self._series, key=lambda series: -self._series[series].answers)[:_SERIES_SHOWN]
        hidden = len(self._series) - len(busiest)
        table = Table("tenant", "domain", box=box.SIMPLE_HEAD, caption=f"and {hidden} more series" if hidden else None)
        for heading in ("T", "answers", *criteria, "hallucinated"):
            table.add_column(plain(heading), justify="right")
        for series in sorted(busiest):
            totals = self._series[series]
            means = [
                f"{totals.sums[name] / totals.scored[name]:.3f}" if totals.scored[name] else "-" for name in criteria
            ]
            checked = totals.scored[FAITHFULNESS.name]
            share = f"{totals.hallucinated / checked:.1%}" if checked else "-"
            table.add_row(*map(plain, series), f"{totals.temperature:g}", str(totals.answers), *means, share)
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
