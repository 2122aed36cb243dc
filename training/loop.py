"""One pass of gradient descent over examples, and the model's risks on others."""

import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tcva.judges.local.kinds import Kind
from training.examples import FAITHFUL, FAULTY, Kinds
from training.model import UpperLayers
from training.states import Encoded

Row = tuple[Encoded, Kinds]

# A batch is run in small parts of like length, which need little padding. Each thread takes one at a time.
_PART, _PARTS = 3, 6
_WARM_UP = 40


def train(
    model: UpperLayers,
    optimizer: torch.optim.Optimizer,
    rows: Sequence[Row],
    rates: tuple[float, float],
    pool: Executor,
) -> None:
    """The learning rate falls in a line from the first of `rates` to the second."""
    chance = random.Random(len(rows))
    parts = list(_parts(chance.sample(rows, len(rows))))
    chance.shuffle(parts)
    steps, recent, started = len(parts) // _PARTS, [], time.monotonic()
    model.train()
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = float(np.interp(step, (0, steps), rates)) * min((step + 1) / _WARM_UP, 1)
        # The longest first, so that the threads end together.
        batch = sorted(parts[step * _PARTS : (step + 1) * _PARTS], key=lambda part: -len(part[0][0].marks))
        losses, gradients = zip(*pool.map(partial(_loss_and_gradients, model), batch), strict=True)
        for parameter, by_part in zip(model.parameters(), zip(*gradients, strict=True), strict=True):
            parameter.grad = torch.stack(by_part).mean(0)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        recent += losses
        if step % 50 == 49:
            minutes = (time.monotonic() - started) / 60
            print(f"step {step + 1} of {steps}, {minutes:.1f} minutes: loss {np.mean(recent):.3f}", flush=True)
            recent = []


def _loss_and_gradients(model: UpperLayers, rows: Sequence[Row]) -> tuple[float, tuple[Tensor, ...]]:
    chances = _log_chances(model, rows)
    sides = [FAULTY if kinds <= FAULTY else FAITHFUL for _, kinds in rows]
    # Telling a fault from the rest matters more than naming the kind.
    loss = -(_allowed(chances, sides) * 0.6 + _allowed(chances, [kinds for _, kinds in rows]) * 0.4).mean()
    return loss.item(), torch.autograd.grad(loss, list(model.parameters()))


@torch.no_grad()
def risks(model: UpperLayers, rows: Sequence[Row]) -> list[float]:
    model.eval()
    return [float(_allowed(_log_chances(model, [row]), [FAULTY]).exp()) for row in rows]


def _parts(rows: list[Row]) -> Iterator[list[Row]]:
    rows.sort(key=lambda row: len(row[0].marks))
    return (rows[start : start + _PART] for start in range(0, len(rows), _PART))


def _log_chances(model: UpperLayers, rows: Sequence[Row]) -> Tensor:
    states = pad_sequence([torch.from_numpy(np.load(each.states)) for each, _ in rows], batch_first=True)
    marks = pad_sequence([torch.tensor(each.marks) for each, _ in rows], batch_first=True, padding_value=-1)
    return model(states.to(model.dtype), marks.clamp(min=0), marks < 0).log_softmax(1)


def _allowed(log_chances: Tensor, allowed: Sequence[Kinds]) -> Tensor:
    """For each example, the log of the chance of any of its allowed kinds."""
    is_excluded = torch.tensor([[kind not in kinds for kind in Kind] for kinds in allowed])
    return log_chances.masked_fill(is_excluded, -1e4).logsumexp(1)
