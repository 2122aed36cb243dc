"""Trains the local judge's checker, and writes its adapter into the package.

FOLDER holds the public labelled sets. A run that is stopped goes on after its last finished stage.
"""

import gc
import json
import random
from itertools import cycle, islice
from pathlib import Path

import click
import torch
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score

from tcva.judges.local.runtime.models import ADAPTER, ENTAILMENT, fetch
from tcva.judges.local.runtime.networks import load_tokenizer
from training import corpus, examples, labelled
from training.examples import FAULTY, Groups
from training.loop import Trainer
from training.model import Checker, new_adapter
from training.pruning import measure_neurons, prune
from training.recipe import OFFSETS, PRUNE_AFTER, PRUNED_SHARE, RATES, SHARES
from training.stock import fit_stock_head

_SITUATIONS_FOR_PRUNING = 75


def read_sources(folder: Path) -> dict[str, Groups]:
    answers = {name: corpus.read_part(name) for name in corpus.PARTS}
    for_training = {name: [each for each in part if not each.is_held_out] for name, part in answers.items()}
    return {
        **{name: examples.from_corpus(part) for name, part in for_training.items()},
        **{name: examples.from_public(folder, name) for name in labelled.SETS},
        "claims": examples.from_claims(),
        "phrases": examples.from_phrases([each.exchange for each in for_training["support"]]),
        "held out": examples.from_corpus([each for part in answers.values() for each in part if each.is_held_out]),
    }


def draw(sources: dict[str, Groups], stage: int) -> Groups:
    """A stage goes on in each source where the last one stopped, so nothing is read twice before all is read once."""
    drawn = []
    for name, shares in SHARES.items():
        groups = random.Random(name).sample(sources[name], len(sources[name]))
        start, end = (round(sum(shares[:count]) * len(groups)) for count in (stage, stage + 1))
        drawn += [
            [example._replace(offset=OFFSETS[name]) for example in group] for group in islice(cycle(groups), start, end)
        ]
    return drawn


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", default=".training", type=click.Path(path_type=Path), help="For checkpoints.")
def main(folder: Path, work: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    # Much quicker where the processor has bfloat16, and ignored elsewhere.
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    work.mkdir(parents=True, exist_ok=True)
    config = json.loads(fetch(ENTAILMENT, "config.json").read_bytes())
    weights = {name: tensor.float() for name, tensor in load_file(fetch(ENTAILMENT, "model.safetensors")).items()}
    tokenizer = load_tokenizer(fetch(ENTAILMENT, "tokenizer.json"))
    sources = read_sources(folder)
    # The examples are millions of objects, which the garbage collector would visit again and again.
    gc.freeze()
    adapter = new_adapter(weights, config)
    for stage, rates in enumerate(RATES):
        if (checkpoint := work / f"stage-{stage + 1}.safetensors").exists():
            adapter = load_file(checkpoint)
            continue
        groups = draw(sources, stage)
        print(f"Stage {stage + 1}: {sum(map(len, groups)):,} statements", flush=True)
        trainer = Trainer(Checker(config, weights, adapter), tokenizer)
        trainer.train(groups, rates, seed=stage)
        are_faulty = [each.kinds <= FAULTY for group in sources["held out"] for each in group]
        auroc = roc_auc_score(are_faulty, trainer.risks(sources["held out"]))
        print(f"AUROC on {len(are_faulty):,} held-out statements of the corpus: {auroc:.3f}", flush=True)
        adapter = trainer.model.adapter()
        if stage + 1 == PRUNE_AFTER:
            sample = random.Random(0).sample(sources["support"] + sources["reading"], _SITUATIONS_FOR_PRUNING)
            adapter = prune(weights, adapter, measure_neurons(trainer.model, trainer.losses(sample)), PRUNED_SHARE)
        save_file(adapter, checkpoint)
    save_file(
        {name: each.half() if each.is_floating_point() else each.short() for name, each in adapter.items()}, ADAPTER
    )
    fit_stock_head([each for group in sources["support"] for each in group])


if __name__ == "__main__":
    main()
