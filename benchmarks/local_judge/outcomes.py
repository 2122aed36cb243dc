"""Judges labelled answers, and prints shares with 95% intervals from resampling their sources."""

import asyncio
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from tcva.criteria import FAITHFULNESS, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment
from tcva.judges import JudgeSettings, make_judge
from training.labelled import Answer


class Outcome(NamedTuple):
    answer: Answer
    assessment: Assessment

    @property
    def flagged(self) -> bool:
        return self.assessment.tally.hallucinated()

    @property
    def doubt(self) -> float:
        return self.assessment.doubt or 0


def assess(exchanges: Sequence[Exchange], criterion: Criterion, model: str | None) -> list[Assessment]:
    async def run() -> list[Assessment]:
        judge = make_judge(JudgeSettings(local_model=model))
        await judge.start()
        judgements = await asyncio.gather(*(judge.judge(exchange, [criterion]) for exchange in exchanges))
        await judge.aclose()
        return [judgement.assessments[criterion.name] for judgement in judgements]

    return asyncio.run(run())


def judge(answers: list[Answer], model: str | None) -> list[Outcome]:
    return list(map(Outcome, answers, assess([each.exchange for each in answers], FAITHFULNESS, model)))


def with_interval(measure: Callable[[list[Outcome]], float], outcomes: list[Outcome], form: str) -> str:
    by_source: dict[str, list[Outcome]] = {}
    for each in outcomes:
        by_source.setdefault(each.answer.source, []).append(each)
    chance, sources = random.Random(0), list(by_source.values())
    draws = ([each for source in chance.choices(sources, k=len(sources)) for each in source] for _ in range(300))
    low, high = np.nanpercentile(list(map(measure, draws)), [2.5, 97.5])
    return f"{measure(outcomes):{form}} ({low:{form}} to {high:{form}})"


def share_flagged(outcomes: list[Outcome]) -> float:
    return sum(each.flagged for each in outcomes) / len(outcomes)


def auroc(outcomes: list[Outcome]) -> float:
    return roc_auc_score([each.answer.hallucinated for each in outcomes], [each.doubt for each in outcomes])


def print_table(rows: dict[str, list[Outcome]]) -> None:
    print("\n| Answers | Faithful | Of them flagged | Hallucinated | Of them caught | AUROC |\n" + "|---" * 6 + "|")
    for name, outcomes in rows.items():
        sides = [[each for each in outcomes if each.answer.hallucinated == side] for side in (False, True)]
        cells = [f"{len(side):,} | {with_interval(share_flagged, side, '.1%')}" if side else " | " for side in sides]
        print(f"| {name} | {' | '.join(cells)} | {with_interval(auroc, outcomes, '.2f') if all(sides) else ''} |")
