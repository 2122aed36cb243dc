"""Runs the frozen lower layers once for each example, in 8 bits as the judge does, and keeps the result on disk."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tcva.judges.local.pairs import Pair
from tcva.judges.local.runtime.convert import convert
from tcva.judges.local.runtime.models import ENTAILMENT, fetch
from tcva.judges.local.runtime.networks import Network, encode_marked


class Encoded(NamedTuple):
    states: Path
    marks: list[int]


class StateCache:
    def __init__(self, folder: Path, layers: int) -> None:
        self._folder = folder
        if not (folder / "model.onnx").exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(fetch(ENTAILMENT, "tokenizer.json"), folder / "tokenizer.json")
            config = json.loads(fetch(ENTAILMENT, "config.json").read_bytes())
            convert(config, fetch(ENTAILMENT, "model.safetensors"), folder, layers=layers)
        self._network = Network(folder)

    def encode(self, pair: Pair) -> Encoded:
        tokens, marks = encode_marked(self._network.tokenizer, pair.premise, pair.statement)
        path = self._folder / f"{hashlib.sha256(str(tokens.ids).encode()).hexdigest()[:24]}.npy"
        if not path.exists():
            np.save(path, self._network.run(tokens).astype(np.float16))
        return Encoded(path, marks)
