"""CPU time an answer."""

import random
import resource
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks.local_judge.outcomes import assess
from tcva.criteria import FAITHFULNESS, RELEVANCE
from tcva.exchange import Exchange
from training.labelled import read_answers, read_file

_SAMPLE = 60


def speed(folder: Path, model: str | None) -> None:
    questions, support = (
        [answer.exchange for answer in random.Random(0).sample(answers, _SAMPLE)]
        for answers in (
            read_answers(folder / "labelled", "ragtruth-qa", held_out=True),
            read_file(folder / "support/answers.jsonl"),
        )
    )
    assess([Exchange(answer="The models are loaded.", evidence=("They load first.",))], FAITHFULNESS, model)
    for name, exchanges, criterion in (
        ("Faithfulness, RAGTruth's questions", questions, FAITHFULNESS),
        ("Faithfulness, support answers", support, FAITHFULNESS),
        ("Relevance, support answers without evidence", [replace(each, evidence=None) for each in support], RELEVANCE),
    ):
        start = time.process_time()
        assess(exchanges, criterion, model)
        print(f"| {name} | {(time.process_time() - start) * 1000 / _SAMPLE:.0f} ms |")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
