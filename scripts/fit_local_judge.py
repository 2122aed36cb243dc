"""Fits the local judge's numbers, and writes them to tcva/judges/local/fitted.json.

    uv run --group fit python -m scripts.fit_local_judge FOLDER_OF_LABELLED_SETS

It reads only the sources that are not held out. benchmarks/local_judge.py reports on the others.
"""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
import numpy as np
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from scripts.corruptions import corrupt
from scripts.labelled import RAGTRUTH, SETS, Example, read_examples
from tcva.judgement import Unscored
from tcva.judges.local import calibration
from tcva.judges.local.calibration import FITTED, Calibration, Logistic, doubt
from tcva.judges.local.cores import usable_cores
from tcva.judges.local.faithfulness import Examiner, Finding, weigh
from tcva.judges.local.grader import Grader
from tcva.judges.local.judge import load_grader
from tcva.judges.local.models import ENTAILMENT
from tcva.judges.local.networks import Embedding
from tcva.judges.local.relevance import distances
from tcva.judges.local.statements import Statement, read_statements
from tcva.judges.local.talk import impersonal_clauses, talk_signals
from tcva.judges.local.words import Wording, plain
from tcva.sentences import split_sentences

SHORT_ANSWER_SIGNALS = (
    "entailed",
    "personal",
    "missing_run",
    "missing_share",
    "missing_numbers",
    "missing_names",
    "length",
)
# Of a made-up false claim, beside a true one that annotators passed.
CORRUPTED_WEIGHT = 0.1
# The shares of faithful answers that may get a `minor`, get a `none` and be passed on by the screen. Each is well
# under its target (20%, 5% and a third), since new sources do worse than those fitted on.
FLAGGED, CERTAIN, SCREENED = 0.13, 0.018, 0.3
# The shares of statements from answers to other questions that get at least `fully`, `mostly`, `partial` and `minor`.
STRAY_SHARES = (0.04, 0.1, 0.2, 0.45)


class Examined(NamedTuple):
    example: Example
    statements: list[Statement]
    findings: list[Finding]
    corrupted: list[Finding]
    """For false claims that were made up from a faithful answer and its evidence."""

    def faults(self) -> list[bool]:
        """Which statements the annotators marked."""
        spans = self.example.spans
        if spans is None:
            return [self.example.hallucinated] * len(self.statements)
        return [
            any(each.span.start < end and start < each.span.end for start, end in spans) for each in self.statements
        ]


def examine(example: Example, grader: Grader) -> Examined:
    statements = read_statements(example.exchange.answer, example.exchange.question, grader.embedding)
    if isinstance(statements, Unscored):
        return Examined(example, [], [], [])
    examiner = Examiner(example.exchange, statements, grader.entailment, grader.embedding)
    said = [statement.wording for statement in statements]
    false = []
    if example.spans is not None and not (example.hallucinated or examiner.evidence.has_data):
        evidence = [piece.wording.text for piece in examiner.evidence.pieces]
        false = corrupt([claim.text for claim in said], evidence, random.Random(example.exchange.answer))
    return Examined(example, statements, [*map(examiner.examine, said)], [*map(examiner.examine, map(Wording, false))])


def fit_logistic(sets: list[list[Examined]], names: list[str], *, least_fault_weight: float = 0) -> Logistic:
    """Weighs each set as if half its answers were faithful, so that one threshold suits them all."""
    rows = []
    for answers in sets:
        share = float(np.mean([answer.example.hallucinated for answer in answers]))
        fault_weight = max((1 - share) / share, least_fault_weight)
        for answer in answers:
            marked = zip(answer.findings, answer.faults(), strict=True)
            rows += [(finding.signals, fault, fault_weight if fault else 1) for finding, fault in marked]
            rows += [(finding.signals, True, CORRUPTED_WEIGHT) for finding in answer.corrupted]
    inputs = [([signals[name] for name in names], fault, weight) for signals, fault, weight in rows if signals]
    model = LogisticRegression(max_iter=2000).fit(*zip(*inputs, strict=True))
    return Logistic(
        round(float(model.intercept_[0]), 3), dict(zip(names, model.coef_[0].round(3).tolist(), strict=True))
    )


def fit_faithfulness(sets: dict[str, list[Examined]], fitted: Calibration) -> Calibration:
    names = [name for name in sets["begin"][0].findings[0].signals or () if name != "personal"]
    # BEGIN labels whole replies, so only those of one statement say which statement is meant.
    single = [answer for answer in sets["begin"] if len(answer.statements) == 1]
    fitted = msgspec.structs.replace(
        fitted,
        # Most answers about JSON are hallucinated, but few of their many statements are.
        any_answer=fit_logistic([sets[name] for name in RAGTRUTH], names, least_fault_weight=1),
        short_answer=fit_logistic([single], list(SHORT_ANSWER_SIGNALS)),
    )

    def doubt_passed_by(share: float, names: tuple[str, ...]) -> float:
        faithful = [[each for each in sets[name] if not each.example.hallucinated] for name in names]
        doubts = [doubt(weigh(each.statements, each.findings, fitted)) for answers in faithful for each in answers]
        weights = [1 / len(answers) for answers in faithful for _ in answers]
        return round(float(np.quantile(doubts, 1 - share, weights=weights, method="inverted_cdf")), 3)

    minor = doubt_passed_by(FLAGGED, RAGTRUTH)
    screen = doubt_passed_by(SCREENED, RAGTRUTH[:2])
    # `partial` begins where the screen doubts, so a team that counts it as a hallucination gets the LLM's word on it.
    cuts = [round(screen / 2, 3), screen, minor, doubt_passed_by(CERTAIN, RAGTRUTH)]
    return msgspec.structs.replace(fitted, risk_cuts=cuts)


def fit_relevance(answers: list[Examined], embedding: Embedding) -> list[float]:
    chance, questions = random.Random(0), sorted({answer.example.exchange.question for answer in answers})
    strays = []
    for answer in answers:
        other = chance.choice([question for question in questions if question != answer.example.exchange.question])
        strays += distances([other], answer.statements, embedding) if answer.statements else []
    return np.quantile(strays, STRAY_SHARES).round(3).tolist()


def fit_talk(examples: list[Example], embedding: Embedding) -> list[list[float]]:
    """Learns from the phrases beside this script, with short sentences of the sets as further statements."""
    _, *sections = re.split(r"^\[(\w+)\]$", Path(__file__).with_name("talk_phrases.txt").read_text(), flags=re.M)
    phrases = {
        name: re.split(r" \| |\n", text.strip()) for name, text in zip(sections[::2], sections[1::2], strict=True)
    }
    chance = random.Random(0)
    texts = sorted({plain(text) for each in examples for text in each.exchange.evidence or () if text[:1] != "{"})
    sentences = [text[start:end] for text in texts for start, end in split_sentences(text)]
    prose = [
        text for text in sentences if 3 < text.count(" ") < 14 and not re.search(r'["?!\d]|\b(I|we)\b', text, re.I)
    ]
    answers = [each.exchange.answer for each in examples if not each.hallucinated]
    said = [plain(text[start:end]) for text in answers for start, end in split_sentences(text)]
    clauses = {each for text in said if text[-1:] not in "?!" for each in impersonal_clauses(text)}
    prose += sorted(each for each in clauses if 0 < len(Wording(each).content) < 6)
    rows = [(text, 0, 0.15) for text in prose]
    for label, name in enumerate(("statement", "courtesy", "refusal")):
        for phrase in phrases[name]:
            topics = chance.sample(phrases["topic"], 4 if "{}" in phrase else 1)
            rows += [(phrase.format(topic), label, len(topics) ** -0.5) for topic in topics]
    inputs, labels, weights = zip(*rows, strict=True)
    model = LogisticRegression(C=20, max_iter=2000).fit([talk_signals(c, embedding) for c in inputs], labels, weights)
    return np.column_stack([model.coef_, model.intercept_]).round(2).tolist()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    grader = load_grader(ENTAILMENT)
    examples = {name: read_examples(folder, name, held_out=False) for name in SETS}
    talk = fit_talk([example for name in SETS for example in examples[name]], grader.embedding)
    if talk != FITTED.talk_weights:
        click.echo("The talk weights have changed, and they decide what a statement is: run this once more.")
    with ThreadPoolExecutor(usable_cores()) as pool:
        work = {name: pool.map(partial(examine, grader=grader), examples[name]) for name in SETS}
        sets = {name: list(track(work[name], name, len(examples[name]))) for name in SETS}
    relevance = fit_relevance(sets["ragtruth-qa"], grader.embedding)
    fitted = fit_faithfulness(sets, msgspec.structs.replace(FITTED, talk_weights=talk, relevance_cuts=relevance))
    lines = (
        b'  "%s": %s' % (key.encode(), msgspec.json.encode(value))
        for key, value in msgspec.structs.asdict(fitted).items()
    )
    Path(calibration.__file__).with_name("fitted.json").write_bytes(b"{\n%s\n}\n" % b",\n".join(lines))


if __name__ == "__main__":
    main()
