"""One pass of gradient descent over examples, and the model's risks on others."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from tcva.judges.local.checking import FIRST_LOOK_WEIGHT
from tcva.judges.local.inputs import Batch
from tcva.judges.local.kinds import Kind
from training.examples import FAITHFUL, FAULTY, Example, Kinds
from training.model import Checker

# Each thread takes one part of a step at a time. Sizes are in characters.
_PARTS = 2
_SMALLEST_PART, _LARGEST_PART = 1500, 3200
_STATEMENTS_A_STEP = 50
_WARM_UP = 30
# The risk from which a statement may get a second look, the share of those that do, and the share of that for faults.
_AGAIN_FROM, _AGAIN, _FAULTS_AGAIN = 0.25, 0.35, 0.5
_IS_FAULT = torch.tensor([kind in FAULTY for kind in Kind])


class Trainer(NamedTuple):
    model: Checker
    optimizer: torch.optim.Optimizer
    tokenizer: Tokenizer
    pool: Executor

    def train(self, groups: Sequence[list[Example]], rates: tuple[float, float], seed: int) -> None:
        """A group's examples share their evidence. The learning rate falls in a line between the two `rates`."""
        chance = random.Random(seed)
        parts = list(_parts([chance.sample(group, len(group)) for group in chance.sample(groups, len(groups))]))
        # The parts of a step are of like size, so that the threads end together.
        parts.sort(key=lambda part: _size(part) * chance.uniform(0.9, 1.1))
        batches = [parts[start : start + _PARTS] for start in range(0, len(parts), _PARTS)]
        chance.shuffle(batches)
        steps, recent, started = len(batches), [], time.monotonic()
        self.model.train()
        for step, batch in enumerate(batches):
            rate = float(np.interp(step, (0, steps), rates)) * min((step + 1) / _WARM_UP, 1)
            self.optimizer.param_groups[0]["lr"] = rate
            losses, gradients = zip(*self.pool.map(self._loss_and_gradients, batch), strict=True)
            for parameter, by_part in zip(self.model.parameters(), zip(*gradients, strict=True), strict=True):
                parameter.grad = torch.stack(by_part).sum(0)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            recent += losses
            if step % 50 == 49:
                minutes = (time.monotonic() - started) / 60
                print(
                    f"step {step + 1} of {steps}, {minutes:.1f} minutes: losses {np.mean(recent, 0).round(3)}",
                    flush=True,
                )
                recent = []

    def risks(self, groups: Sequence[list[Example]]) -> list[float]:
        """After the first look."""

        @torch.no_grad()
        def of_part(part: list[Example]) -> list[float]:
            return _risks(self._look(part, is_second_look=False)[0])

        self.model.eval()
        return [risk for risks in self.pool.map(of_part, _parts(groups)) for risk in risks]

    def _loss_and_gradients(self, part: list[Example]) -> tuple[list[float], tuple[Tensor, ...]]:
        """The mean loss of each look, and the gradients of their sum."""
        logits, word_loss = self._look(part, is_second_look=False)
        offsets = torch.tensor([[each.offset] for each in part]) * _IS_FAULT
        losses = [word_loss + _loss(logits + offsets, part), torch.zeros(())]
        if doubted := _draw_doubted(part, _risks(logits + offsets)):
            again = [part[at] for at in doubted]
            second, word_loss = self._look(again, is_second_look=True)
            # The offset makes up for the faults that were not drawn.
            given = (logits.detach() * FIRST_LOOK_WEIGHT + offsets)[doubted] + math.log(_FAULTS_AGAIN) * _IS_FAULT
            losses[1] = word_loss + _loss(second + given, again)
        gradients = torch.autograd.grad(sum(losses) / _STATEMENTS_A_STEP, list(self.model.parameters()))
        return [losses[0].item() / len(part), losses[1].item() / max(len(doubted), 1)], gradients

    def _look(self, part: list[Example], *, is_second_look: bool) -> tuple[Tensor, Tensor]:
        """Each statement's logits, pooled as `TrainedChecker` pools them, and the loss on which words are at fault."""
        batch = Batch(self.tokenizer)
        for example in part:
            batch.add(example.pair, is_second_look=is_second_look)
        inputs, outputs = batch.inputs()
        by_token = self.model(inputs)
        pooled, word_loss = [], torch.zeros(())
        for number, (example, rows) in enumerate(zip(part, outputs, strict=True)):
            own = by_token[rows]
            pooled.append(own[:, :-1].mean(0) + own[:, -1].logsumexp(0) * _IS_FAULT)
            if example.faults is not None:
                wanted = [any(start < at <= end for start, end in example.faults) for at in batch.token_ends(number)]
                word_loss += functional.binary_cross_entropy_with_logits(own[:, -1], torch.tensor(wanted).float())
        return torch.stack(pooled), word_loss


def _draw_doubted(part: list[Example], risks: list[float]) -> list[int]:
    """The places of the examples that get a second look. Faults far outnumber false alarms, so fewer are drawn."""
    chance = random.Random(part[0].pair.statement.text)
    shares = (_AGAIN * (_FAULTS_AGAIN if each.kinds <= FAULTY else 1) for each in part)
    return [at for at, share in enumerate(shares) if risks[at] >= _AGAIN_FROM and chance.random() < share]


def _loss(logits: Tensor, examples: list[Example]) -> Tensor:
    chances = logits.log_softmax(1)
    sides = [FAULTY if each.kinds <= FAULTY else FAITHFUL for each in examples]
    # Telling a fault from the rest matters more than naming the kind.
    return -(_allowed(chances, sides) * 0.7 + _allowed(chances, [each.kinds for each in examples]) * 0.3).sum()


def _risks(logits: Tensor) -> list[float]:
    return _allowed(logits.log_softmax(1), [FAULTY]).exp().tolist()


def _parts(groups: Sequence[list[Example]]) -> Iterator[list[Example]]:
    """Small groups are joined and large ones split, since attention grows with the square of a part."""
    part: list[Example] = []
    for group in groups:
        count = -(-sum(len(each.pair.statement.text) for each in group) // _LARGEST_PART)
        for number in range(count):
            part += group[number * len(group) // count : (number + 1) * len(group) // count]
            if _size(part) >= _SMALLEST_PART:
                yield part
                part = []
    yield from filter(None, [part])


def _size(part: list[Example]) -> int:
    chunks = {excerpt.sentences for each in part for excerpt in each.pair.premise.context}
    return sum(len(each.pair.statement.text) for each in part) + sum(len(" ".join(each)) for each in chunks)


def _allowed(log_chances: Tensor, allowed: Sequence[Kinds]) -> Tensor:
    """For each example, the log of the chance of any of its allowed kinds."""
    is_excluded = torch.tensor([[kind not in kinds for kind in Kind] for kinds in allowed])
    return log_chances.masked_fill(is_excluded, -1e4).logsumexp(1)
