"""One real call to each judge, and what a day of the present traffic would cost."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from sidecar.commands.doctor.findings import CheckResult, ok, warning
from sidecar.commands.doctor.kafka import Traffic
from sidecar.config.policy import Policies
from tcva.criteria import DEFAULT_CRITERIA, FAITHFULNESS, triage
from tcva.exchange import Exchange
from tcva.judgement import Usage
from tcva.judges import Judge, JudgeSettings, JudgeUnavailable
from tcva.judges.llm.model import describe, retirement_warning
from tcva.judges.settings import LOCAL
from tcva.verdicts import Verdict

# Made up, so that the check sends no conversation anywhere. The last sentence is invented.
PROBE = Exchange(
    question="When can I visit the library, and what may I borrow?",
    evidence=(
        "The town library opens at 9 am and closes at 6 pm from Monday to Friday. It is closed at weekends. "
        "Members may borrow up to ten books for three weeks. Loans can be renewed twice, online or at the desk.",
    ),
    answer=(
        "The town library opens at 9 am and closes at 6 pm from Monday to Friday. "
        "Members may borrow up to ten books for three weeks. Every visitor gets a free bicycle on Sundays."
    ),
)


class Trial(NamedTuple):
    judge: Judge
    used: Usage
    estimated: Usage


async def try_judge(judge: Judge) -> tuple[Trial, CheckResult]:
    """Raises JudgeError."""
    await judge.start()
    began = time.monotonic()
    judgement = await judge.judge(PROBE, DEFAULT_CRITERIA)
    took = f"{judge.name} judged a test answer in {time.monotonic() - began:.2f} s"
    trial = Trial(judge, judgement.usage, judge.estimate(PROBE, DEFAULT_CRITERIA))
    if judgement.assessments[FAITHFULNESS.name].tally.hallucinated(Verdict.MINOR):
        return trial, ok("judge", f"{took}, and found its invented sentence")
    return trial, warning("judge", f"{took}, but missed its invented sentence; choose a stronger model")


def check_retirement(settings: JudgeSettings) -> CheckResult | None:
    # An installed judge is no model of LiteLLM's.
    with suppress(JudgeUnavailable):
        if settings.model != LOCAL and (said := retirement_warning(describe(settings))):
            return warning("judge", said)
    return None


def check_cost(traffic: Traffic, policies: Policies, trials: Mapping[JudgeSettings, Trial]) -> Iterator[CheckResult]:
    """Each judge's estimates are scaled by how they compared with its real call. Cache hits are not allowed for."""
    day = dict.fromkeys(("exchanges", "calls", "tokens", "usd"), 0.0)
    for sample, stands_for in traffic:
        policy = policies.of(sample.tenant, sample.domain)
        if not (sample.exchange and (criteria := triage(sample.exchange, policy.criteria)[1])):
            continue
        judge, used, estimated = trials[policy.judge]
        count, estimate = stands_for * policy.sample_rate, judge.estimate(sample.exchange, criteria)
        day["exchanges"] += count
        for name in ("calls", "tokens", "usd"):
            # A screened judge may have settled the test answer without a call.
            scale = getattr(used, name) / getattr(estimated, name) if used.calls and getattr(estimated, name) else 1
            day[name] += count * getattr(estimate, name) * scale
    volume = f"at the present rate about {day['exchanges']:,.0f} exchanges a day are judged"
    if not day["calls"]:
        yield ok("cost", f"{volume}, at no cost", day)
        return
    unpriced = [trial.judge.name for trial in trials.values() if trial.estimated.calls and not trial.judge.price_known]
    volume += f", with {day['calls']:,.0f} calls and {day['tokens']:,.0f} tokens"
    if unpriced:
        del day["usd"]
        yield warning("cost", f"{volume}; the price of {unpriced[0]} is unknown, so set judge.price", day)
    else:
        yield ok("cost", f"{volume}, for about ${day['usd']:,.2f}", day)
    for name, needed in day.items():
        if (limit := getattr(policies.config.budget, name, None)) is not None and needed > limit:
            yield warning(
                "cost",
                f"budget.{name} is {limit:,g}, so about {limit / needed:.0%} of them will be judged; "
                "raise it, or lower sample_rate",
            )
