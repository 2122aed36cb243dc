"""The tables of docs/local-judge.md."""

import random
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from benchmarks.local_judge.outcomes import Outcome, assess, auroc, judge, print_table, share_flagged, with_interval
from tcva.criteria import RELEVANCE
from tcva.judges.local import SCREEN_THRESHOLD
from tcva.scoring import score
from training import corpus
from training.labelled import RAGTRUTH, Answer, read_answers, read_file

_HERE = Path(__file__).parent
_MODELS = ("models-qa", "models-summary")


def cuts(folder: Path, model: str | None) -> None:
    """What each cut would do on the answers that are set aside for choosing it."""
    sets = {
        "support": [each.as_labelled() for each in corpus.read_answers(_HERE / "development.txt.gz")],
        **{name: read_answers(folder / "labelled", name, held_out=False) for name in _MODELS},
    }
    for name, answers in sets.items():
        outcomes = judge(answers, model)
        print(f"\n{name}, AUROC {auroc(outcomes):.3f}. Cut, faithful flagged, hallucinated caught:")
        for cut in (0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97):
            shares = (
                np.mean([each.doubt >= cut for each in outcomes if each.answer.hallucinated == side]) for side in (0, 1)
            )
            print(cut, *(f"{share:.1%}" for share in shares))


def support(folder: Path, model: str | None) -> None:
    sets = {
        "Support, in three styles": read_file(folder / "support/answers.jsonl"),
        "Support, some with tool calls": read_file(folder / "support/answers-with-tools.jsonl"),
        "Support and manuals": read_file(_HERE / "support_answers.jsonl"),
    }
    rows = {name: judge(answers, model) for name, answers in sets.items()}
    together = [each for outcomes in rows.values() for each in outcomes]
    print_table(rows | {"Together": together} | _by_length(together))
    _print_screen(together)


def test(folder: Path, model: str | None) -> None:
    """The test set. Nothing may be chosen or mended by its answers."""
    outcomes = judge([each.as_labelled() for each in corpus.read_answers(_HERE / "test.txt.gz")], model)
    print_table({"Test set": outcomes} | _by_length(outcomes))
    _print_screen(outcomes)


def models(folder: Path, model: str | None) -> None:
    rows = {name: judge(read_answers(folder / "labelled", name, held_out=True), model) for name in _MODELS}
    together = [each for outcomes in rows.values() for each in outcomes]
    print_table(rows | {"Together": together} | _by_length(together))
    _print_screen(together)
    print(f"Spearman of shown and labelled rates: {with_interval(_rank_agreement, together, '.2f')}")
    for name, (labelled, shown) in sorted(_rates(together).items(), key=lambda item: item[1]):
        print(f"| {name} | {labelled:.0%} | {shown:.0%} |")


def people(folder: Path, model: str | None) -> None:
    rows = {name: judge(read_answers(folder / "labelled", name, held_out=True), model) for name in (*RAGTRUTH, "begin")}
    print_table(rows | {"begin, with a claim": [each for each in rows["begin"] if each.assessment.claims]})
    print(f"RAGTruth, mean AUROC: {np.mean([auroc(rows[name]) for name in RAGTRUTH]):.3f}")


def relevance(folder: Path, model: str | None) -> None:
    answers: list[Answer] = read_answers(folder / "labelled", "ragtruth-qa", held_out=True)
    own = [replace(answer.exchange, evidence=None) for answer in answers]
    chance, questions = random.Random(0), sorted({exchange.question for exchange in own})
    swapped = [replace(each, question=chance.choice([q for q in questions if q != each.question])) for each in own]
    scores = [
        [
            score([claim.verdict for claim in each.claims], 0.5)
            for each in assess(exchanges, RELEVANCE, model)
            if each.claims
        ]
        for exchanges in (own, swapped)
    ]
    area = roc_auc_score([1] * len(scores[0]) + [0] * len(scores[1]), scores[0] + scores[1])
    print(f"Relevance: AUROC {area:.3f} on {len(scores[0])} answers, for their own question against another")


def _by_length(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    ordered = sorted(outcomes, key=lambda each: len(each.answer.exchange.answer))
    return {"The shorter half": ordered[: len(ordered) // 2], "The longer half": ordered[len(ordered) // 2 :]}


def _rates(outcomes: list[Outcome]) -> dict[str, tuple[float, float]]:
    """For each answering model, the labelled and the shown rate."""
    by_model: dict[str, list[Outcome]] = {}
    for each in outcomes:
        by_model.setdefault(each.answer.model, []).append(each)
    return {
        name: (sum(each.answer.hallucinated for each in own) / len(own), share_flagged(own))
        for name, own in by_model.items()
    }


def _rank_agreement(outcomes: list[Outcome]) -> float:
    return spearmanr(list(_rates(outcomes).values())).statistic


def _print_screen(outcomes: list[Outcome]) -> None:
    faithful, hallucinated = (
        np.mean([each.doubt >= SCREEN_THRESHOLD for each in outcomes if each.answer.hallucinated == side])
        for side in (False, True)
    )
    print(f"The screen doubts {faithful:.0%} of the faithful answers and {hallucinated:.0%} of the hallucinated ones")
