"""The three-sample table of the TCVA paper (Meshkov, arXiv 2604.08595), for any judge.

    python -m benchmarks.paper --data FOLDER [--judge local|MODEL] [--config FILE]

FOLDER holds summeval.jsonl, summeval-relevance.jsonl and usr.jsonl. Without a judge or a config, only the paper's
figures are worked out again from its stored verdicts. These samples are for reporting: never tune on them.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import click

from sidecar.cli.judging import judge_option, judge_with_progress
from sidecar.cli.options import config_option
from sidecar.commands.batch import with_options
from sidecar.config import load_config
from tcva import score
from tcva.agreement import Ranking, estimate


class Sample(NamedTuple):
    title: str
    file: str
    criterion: str
    temperature: float
    """The paper's best. Every judge is scored at it, so that none gets to choose."""
    published: dict[str, float]


SAMPLES = (
    Sample(
        "SummEval faithfulness", "summeval", "faithfulness", 0.9, {"tcva": 0.667, "ragas": 0.676, "deepeval": 0.395}
    ),
    Sample(
        "SummEval relevance", "summeval-relevance", "relevance", 0.5, {"tcva": 0.480, "ragas": 0.411, "deepeval": 0.315}
    ),
    Sample("USR dialogue", "usr", "faithfulness", 0.9, {"tcva": 0.173, "ragas": 0.171, "deepeval": -0.052}),
)
NAMES = {"tcva": "TCVA with GPT-4.1-mini", "ragas": "RAGAS", "deepeval": "DeepEval"}


def stored_score(paper: dict, method: str, temperature: float) -> float | None:
    """None where the paper's run failed. It counts an answer without verdicts as 0."""
    if method != "tcva":
        return paper[method]
    if paper["verdicts"] is None:
        return None
    return score(paper["verdicts"], temperature) if paper["verdicts"] else 0.0


def report(sample: Sample, name: str, scores: list, labels: list, published: float | None = None) -> float:
    """Prints a row of the table, over the answers that have a score, and returns its Spearman."""
    pairs = [pair for pair in zip(scores, labels, strict=True) if pair[0] is not None]
    spearman = kendall = None
    if pairs:
        ranking = Ranking(*zip(*pairs, strict=True))
        spearman, kendall = map(estimate, ranking.correlations(), ranking.resampled().T)
    printed = "" if published is None else f"{published:.3f}"
    cells = f"{sample.title}, T {sample.temperature}", name, len(pairs), spearman or "-", kendall or "-", printed
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return spearman.value if spearman else float("nan")


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@judge_option
@config_option
def main(data: Path, judge: str | None, config_path: Path | None) -> None:
    print("| Sample | Judge | Answers | Spearman (95%) | Kendall (95%) | In the paper |\n|---|---|---|---|---|---|")
    differences = []
    for sample in SAMPLES:
        path = data / f"{sample.file}.jsonl"
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        labels = [row["human"] for row in rows]
        for method, published in sample.published.items():
            scores = [stored_score(row["paper"], method, sample.temperature) for row in rows]
            if not abs(report(sample, NAMES[method], scores, labels, published) - published) < 0.001:
                differences.append(f"{NAMES[method]} on {sample.title}")
        if judge or config_path:
            config = with_options(load_config(config_path), judge, str(sample.temperature), sample.criterion)
            results = []
            judge_with_progress([path], (), config, results.append)
            name = next((result.judge for result in results if result.judge), judge)
            report(sample, f"**{name}**", [result.score(sample.criterion) for result in results], labels)
    sys.exit(f"Not reproduced: {', '.join(differences)}" if differences else None)


if __name__ == "__main__":
    main()
