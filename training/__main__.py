"""Trains the local judge's checker, and writes its adapter into the package.

FOLDER holds the public labelled sets. A run that is stopped goes on after its last finished stage.
"""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import torch
from sklearn.metrics import roc_auc_score

from tcva.judges.local.runtime.models import ADAPTER, EMBEDDING, ENTAILMENT, fetch, prepare
from tcva.judges.local.runtime.networks import Embedding
from training import corpus, labelled
from training.examples import FAULTY, Example, ExampleWriter
from training.loop import Row, risks, train
from training.model import FROZEN_LAYERS, UpperLayers
from training.states import StateCache
from training.stock import fit_stock_head


class Stage(NamedTuple):
    shares: dict[str, float]
    """How much of each source of examples is drawn."""
    rates: tuple[float, float]
    """The first and the last learning rate."""


STAGES = (
    Stage({"public": 1, "phrases": 0.45}, (7e-4, 4e-4)),
    Stage({"public": 0.25, "phrases": 0.1, "corpus": 1}, (7e-4, 3.5e-4)),
    Stage({"public": 0.3, "phrases": 0.15, "corpus": 0.5}, (3.5e-4, 0)),
    Stage({"public": 0.05, "phrases": 0.6, "corpus": 0.07, "aimed": 1}, (2e-4, 0)),
)


def read_sources(folder: Path, embedding: Embedding) -> dict[str, list[Example]]:
    writer, answers = ExampleWriter(embedding), corpus.read_training_answers()
    for_training = [each for each in answers if not each.is_held_out]
    public = [each for name in labelled.SETS for each in writer.from_public(folder, name)]
    return {
        "public": [*public, *writer.from_claims()],
        "phrases": list(writer.from_phrases([each.exchange for each in for_training])),
        "corpus": list(writer.from_corpus(for_training)),
        "aimed": list(writer.from_corpus(corpus.read_training_answers(corpus.FOLDER / "aimed"))),
        "held out": list(writer.from_corpus([each for each in answers if each.is_held_out])),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--work", default=".training", type=click.Path(path_type=Path), help="For checkpoints, and 8 GB of states."
)
@click.option("--stages", default=len(STAGES), help="Stop after this many.")
@click.option("--threads", default=torch.get_num_threads())
@click.option("--float32", is_flag=True, help="For processors that cannot multiply in bfloat16.")
def main(folder: Path, work: Path, stages: int, threads: int, float32: bool) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    config = json.loads(fetch(ENTAILMENT, "config.json").read_bytes())
    model = UpperLayers(config, fetch(ENTAILMENT, "model.safetensors"), torch.float32 if float32 else torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    embedding = Embedding(prepare(EMBEDDING))
    sources, cache = read_sources(folder, embedding), StateCache(work / "states", FROZEN_LAYERS)

    def encode(examples: list[Example]) -> list[Row]:
        return list(pool.map(lambda example: (cache.encode(example.pair), example.kinds), examples))

    for number, (shares, rates) in enumerate(STAGES[:stages], 1):
        if (checkpoint := work / f"stage-{number}.pt").exists():
            for part, state in zip((model, optimizer), torch.load(checkpoint), strict=True):
                part.load_state_dict(state)
            continue
        chance = random.Random(number)
        examples = [each for name, share in shares.items() for each in sources[name] if chance.random() < share]
        print(f"Stage {number}: {len(examples):,} examples", flush=True)
        train(model, optimizer, encode(examples), rates, pool)
        torch.save((model.state_dict(), optimizer.state_dict()), checkpoint)
        model.save_adapter(ADAPTER)
        held_out = encode(sources["held out"])
        auroc = roc_auc_score([kinds <= FAULTY for _, kinds in held_out], risks(model, held_out))
        print(f"AUROC on {len(held_out):,} held-out statements of the corpus: {auroc:.3f}", flush=True)
    if stages == len(STAGES):
        fit_stock_head(sources["corpus"], embedding)


if __name__ == "__main__":
    main()
