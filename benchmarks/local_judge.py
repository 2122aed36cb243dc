"""Measures the local judge on the sources that it was not fitted on.

uv run --group fit python -m benchmarks.local_judge FOLDER_OF_LABELLED_SETS [accuracy] [relevance] [speed]
"""

import asyncio
import json
import random
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from scripts.labelled import RAGTRUTH, SETS, Example, read_examples, read_file
from tcva.criteria import FAITHFULNESS, RELEVANCE, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment
from tcva.judges import JudgeSettings, make_judge
from tcva.judges.local import SCREEN_THRESHOLD
from tcva.judges.local.convert import convert
from tcva.judges.local.graph import Array
from tcva.judges.local.models import ENTAILMENT, fetch, prepare
from tcva.judges.local.networks import Entailment
from tcva.scoring import score
from tcva.sentences import split_sentences

SPEED_SAMPLE = 60
# Model-written and model-labelled. Nothing was fitted or developed on them.
SUPPORT_ANSWERS = Path(__file__).with_name("support_answers.jsonl")


def assess(exchanges: Sequence[Exchange], criterion: Criterion, model: str | None = None) -> list[Assessment]:
    async def run() -> list[Assessment]:
        judge = make_judge(JudgeSettings(local_model=model))
        await judge.start()
        judgements = await asyncio.gather(*(judge.judge(exchange, [criterion]) for exchange in exchanges))
        await judge.aclose()
        return [judgement.assessments[criterion.name] for judgement in judgements]

    return asyncio.run(run())


class Outcomes:
    """What the judge and the annotators made of each answer of one set."""

    def __init__(self, examples: list[Example], model: str | None) -> None:
        assessments = assess([example.exchange for example in examples], FAITHFULNESS, model)
        self.bad = np.array([example.hallucinated for example in examples])
        self.scored = np.array([not each.unscored for each in assessments])
        self.flagged = np.array([each.tally.hallucinated() for each in assessments])
        self.certain = np.array([each.tally.none > 0 for each in assessments])
        self.doubt = np.array([each.doubt or 0 for each in assessments])
        sources = np.array([example.source for example in examples])
        self._by_source = [np.flatnonzero(sources == source) for source in np.unique(sources)]

    def resample(self, chance: random.Random | None) -> Array:
        """The answers of sources drawn at random, or of all."""
        return np.concatenate(chance.choices(self._by_source, k=len(self._by_source)) if chance else self._by_source)

    def balanced_accuracy(self, rows: Array) -> float:
        flagged, bad = self.flagged[rows], self.bad[rows]
        return float(flagged[bad].mean() + 1 - flagged[~bad].mean()) / 2


def with_interval(measure: Callable[[random.Random | None], float]) -> str:
    chance = random.Random(0)
    low, high = np.percentile([measure(chance) for _ in range(1000)], [2.5, 97.5])
    return f"{measure(None):.3f} ({low:.2f} to {high:.2f})"


def print_row(label: str, sets: list[Outcomes], *, only_scored: bool = False) -> None:
    def rows(of: Outcomes, chance: random.Random | None = None) -> Array:
        drawn = of.resample(chance)
        return drawn[of.scored[drawn]] if only_scored else drawn

    def share(what: str, *, bad: bool) -> str:
        return f"{np.mean([getattr(of, what)[rows(of)][of.bad[rows(of)] == bad].mean() for of in sets]):.1%}"

    cells = [
        label,
        str(sum(len(rows(of)) for of in sets)),
        with_interval(lambda chance: float(np.mean([of.balanced_accuracy(rows(of, chance)) for of in sets]))),
        *(share(what, bad=bad) for what in ("flagged", "certain") for bad in (True, False)),
        f"{np.mean([roc_auc_score(of.bad[rows(of)], of.doubt[rows(of)]) for of in sets]):.3f}",
    ]
    print(f"| {' | '.join(cells)} |")


def accuracy(folder: Path, model: str | None = None) -> None:
    sets = {name: Outcomes(read_examples(folder, name, held_out=True), model) for name in SETS}
    print("| Set | Answers | Balanced accuracy | Caught | False flags | Caught by `none` | False `none` | AUROC |")
    print("|---" * 8 + "|")
    for name, outcomes in sets.items():
        print_row(name, [outcomes])
    print_row("begin, answers with claims", [sets["begin"]], only_scored=True)
    print_row("RAGTruth, mean", [sets[name] for name in RAGTRUTH])
    print_row("support answers", [Outcomes(read_file(SUPPORT_ANSWERS, "model_label"), model)])
    for names in (RAGTRUTH[:1], RAGTRUTH[1:2], RAGTRUTH[:2]):
        passed = np.concatenate([sets[name].doubt >= SCREEN_THRESHOLD for name in names])
        bad = np.concatenate([sets[name].bad for name in names])
        print(
            f"Screen on {' and '.join(names)}: passes on {passed[~bad].mean():.1%} of faithful answers "
            f"and {passed[bad].mean():.1%} of hallucinated ones"
        )


def relevance(folder: Path) -> None:
    own = [example.exchange for example in read_examples(folder, "ragtruth-qa", held_out=True)]
    chance, questions = random.Random(0), sorted({exchange.question for exchange in own})
    swapped = [replace(each, question=chance.choice([q for q in questions if q != each.question])) for each in own]
    scores = [
        [score([claim.verdict for claim in each.claims], 0.5) for each in assess(exchanges, RELEVANCE) if each.claims]
        for exchanges in (own, swapped)
    ]
    auroc = roc_auc_score([1] * len(scores[0]) + [0] * len(scores[1]), scores[0] + scores[1])
    print(
        f"Relevance: AUROC {auroc:.3f} on {len(scores[0])} answers; mean score {np.mean(scores[0]):.2f} "
        f"for their own question and {np.mean(scores[1]):.2f} for another"
    )


def plain_pairs(exchange: Exchange) -> list[tuple[str, str]]:
    """The baseline's work: every sentence, with the 100 words of evidence that share most with it."""
    words = " ".join(exchange.evidence or ()).split()
    windows = [words[start : start + 100] for start in range(0, max(len(words) - 99, 1), 25)]
    sentences = [exchange.answer[start:end] for start, end in split_sentences(exchange.answer)]
    return [(" ".join(max(windows, key=lambda w: len(set(w) & set(text.split())))), text) for text in sentences]


def cpu_ms(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return (time.process_time() - start) * 1000


def speed(folder: Path) -> None:
    examples = random.Random(0).sample(read_examples(folder, "ragtruth-qa", held_out=True), SPEED_SAMPLE)
    exchanges = [example.exchange for example in examples]
    assess([Exchange(answer="The models are loaded.", evidence=("They load first.",))], FAITHFULNESS)
    for_relevance = cpu_ms(assess, exchanges, RELEVANCE)
    print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    with tempfile.TemporaryDirectory() as name:
        for file in ("config.json", "tokenizer.json"):
            (Path(name) / file).write_bytes((prepare(ENTAILMENT) / file).read_bytes())
        config = json.loads((Path(name) / "config.json").read_bytes())
        convert(config, fetch(ENTAILMENT, "model.safetensors"), Path(name), int8=False)
        in_float = Entailment(Path(name))
        baseline = judge = 0.0
        # In turns, so that a noisy neighbour slows both alike.
        for start in range(0, len(exchanges), 10):
            batch = exchanges[start : start + 10]
            pairs = [pair for exchange in batch for pair in plain_pairs(exchange)]
            baseline += sum(cpu_ms(in_float.infer, *pair) for pair in pairs)
            judge += cpu_ms(assess, batch, FAITHFULNESS)
    print(
        f"CPU ms an answer: {judge / SPEED_SAMPLE:.0f} for faithfulness, against {baseline / SPEED_SAMPLE:.0f} in "
        f"float with 100 words of evidence: {baseline / judge:.1f}x. Relevance: {for_relevance / SPEED_SAMPLE:.0f}"
    )


PARTS = {"accuracy": accuracy, "relevance": relevance, "speed": speed}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--local-model", help="Measure only the accuracy, with this entailment model.")
def main(folder: Path, parts: tuple[str, ...], local_model: str | None) -> None:
    if local_model:
        accuracy(folder, local_model)
        return
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
