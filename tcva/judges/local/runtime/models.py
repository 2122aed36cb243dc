"""Fetches models and prepares them, once, in a folder that needs no network afterwards."""

import hashlib
import json
import logging
import os
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from tcva.judges.base import JudgeUnavailable

log = logging.getLogger("tcva")

ADAPTER = Path(__file__).with_name("adapter.safetensors")


class Source(NamedTuple):
    """A model on the Hugging Face hub or in a folder."""

    name: str
    revision: str | None = None
    onnx: str | None = None
    """The file to run as it is. By default safetensors are converted, and else the model's own export is taken."""
    adapter: Path | None = None
    """Trained weights to merge into the model."""

    @property
    def folder(self) -> Path | None:
        path = Path(self.name).expanduser()
        return path if self.revision is None and path.is_dir() else None

    def fingerprint(self) -> str:
        """Names the model: a folder by samples of its files, so that copies on other replicas get the same name."""
        files = ("graph.py", "encoder.py", "checker_graph.py" if self.adapter else "stock_graph.py")
        converter = [] if self.onnx else [Path(__file__).with_name(name) for name in files]
        digest = hashlib.sha256(digest_files(*converter, *filter(None, [self.adapter])))
        if not self.folder:
            digest.update(f"{self.name} {self.revision}".encode())
            return digest.hexdigest()[:12]
        for name in ("config.json", "tokenizer.json", "model.safetensors", "model.onnx", "onnx/model.onnx"):
            if os.access(path := self.folder / name, os.R_OK):
                size = path.stat().st_size
                with path.open("rb", buffering=0) as file:
                    for offset in range(0, size, size // 256 + 1):
                        file.seek(offset)
                        digest.update(file.read(4096))
        return digest.hexdigest()[:12]


ENTAILMENT = Source("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb")
CHECKER = ENTAILMENT._replace(adapter=ADAPTER)
EMBEDDING = Source("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", "onnx/model_quantized.onnx")


def checker_source(local_model: str | None) -> Source:
    return Source(local_model) if local_model and local_model != CHECKER.name else CHECKER


@cache
def digest_files(*paths: Path) -> bytes:
    """Line ends do not count, since a checkout on Windows may change them."""
    return hashlib.sha256(b"\0".join(path.read_bytes().replace(b"\r", b"") for path in paths)).digest()


def model_dir() -> Path:
    return Path(os.environ.get("TCVA_MODEL_DIR") or user_cache_path("tcva") / "models")


def prepare(source: Source) -> Path:
    """The folder with the model's config.json, tokenizer.json and model.onnx. Safe in many processes at once."""
    label = "folder" if source.folder else re.sub(r"[^\w-]", "-", source.name.rpartition("/")[2])
    target = model_dir() / f"{label}-{source.fingerprint()}"
    try:
        if not target.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.is_dir():
                    _build(source, target)
    except JudgeUnavailable:
        raise
    except Exception as error:  # The hub's client, safetensors and the file system each have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        raise JudgeUnavailable(
            "model_missing",
            f"cannot prepare the model {source.name} in {target.parent}: {cause} "
            "Check the name, and that TCVA_MODEL_DIR can be written. In a closed network, run `tcva download` "
            "on a machine that reaches huggingface.co, and copy its folder to TCVA_MODEL_DIR.",
        ) from error
    return target


def fetch(source: Source, file: str) -> Path:
    if source.folder:
        return source.folder / file
    if source.name.startswith(("/", ".", "~")):
        raise JudgeUnavailable("model_missing", f"local_model: there is no such folder as {source.name}")
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source.name, file, revision=source.revision))


def _build(source: Source, target: Path) -> None:
    from tcva.judges.local.runtime.checker_graph import write_checker
    from tcva.judges.local.runtime.stock_graph import convertible, write_classifier

    # The download's progress bar shows only on a terminal.
    log.warning("Fetching and preparing the model %s, once, in %s", source.name, target.parent)
    draft = target.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for file in ("config.json", "tokenizer.json"):
        shutil.copyfile(fetch(source, file), draft / file)
    config = json.loads((draft / "config.json").read_bytes())
    if source.adapter:
        write_checker(config, fetch(source, "model.safetensors"), source.adapter, draft)
    elif not source.onnx and convertible(config) and (weights := _first(source, "model.safetensors")):
        write_classifier(config, weights, draft)
    elif exported := fetch(source, source.onnx) if source.onnx else _first(source, "model.onnx", "onnx/model.onnx"):
        shutil.copyfile(exported, draft / "model.onnx")
    else:
        raise JudgeUnavailable(
            "model_missing",
            f"cannot get weights for {source.name} that the local judge can run: it needs a DeBERTa-v3, BERT or "
            "RoBERTa classifier as model.safetensors, or any other as model.onnx or onnx/model.onnx",
        )
    for path in draft.iterdir():
        with path.open("rb+") as written:
            os.fsync(written.fileno())
    draft.rename(target)


def _first(source: Source, *files: str) -> Path | None:
    from huggingface_hub.errors import EntryNotFoundError

    for file in files:
        try:
            if (path := fetch(source, file)).is_file():
                return path
        except EntryNotFoundError:
            continue
    return None
