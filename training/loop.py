"""One pass of gradient descent over examples, and the model's risks on others."""

import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from tcva.judges.local.inputs import Batch
from tcva.judges.local.kinds import Kind
from training.examples import FAITHFUL, FAULTY, Example, Kinds
from training.model import Checker

# Each thread takes one part of a step at a time. Sizes are in characters.
_PARTS = 2
_SMALLEST_PART, _LARGEST_PART = 1500, 3200
_STATEMENTS_A_STEP = 50
_WARM_UP = 30
_IS_FAULT = torch.tensor([kind in FAULTY for kind in Kind])


class Trainer:
    def __init__(self, model: Checker, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True)
        self.pool = ThreadPoolExecutor(_PARTS, initializer=torch.set_num_threads, initargs=(1,))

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
                print(f"step {step + 1} of {steps}, {minutes:.1f} minutes: loss {np.mean(recent):.3f}", flush=True)
                recent = []

    def risks(self, groups: Sequence[list[Example]]) -> list[float]:
        @torch.no_grad()
        def of_part(part: list[Example]) -> list[float]:
            return _risks(self._read(part)[0])

        self.model.eval()
        return [risk for risks in self.pool.map(of_part, _parts(groups)) for risk in risks]

    def losses(self, groups: Sequence[list[Example]]) -> Iterator[Tensor]:
        """Of one part after another."""
        return map(self._loss, _parts(groups))

    def _loss_and_gradients(self, part: list[Example]) -> tuple[float, tuple[Tensor, ...]]:
        loss = self._loss(part)
        return loss.item() / len(part), torch.autograd.grad(loss / _STATEMENTS_A_STEP, list(self.model.parameters()))

    def _loss(self, part: list[Example]) -> Tensor:
        logits, word_loss = self._read(part)
        return word_loss + _kind_loss(logits + torch.tensor([[each.offset] for each in part]) * _IS_FAULT, part)

    def _read(self, part: list[Example]) -> tuple[Tensor, Tensor]:
        """Each statement's logits, pooled as `TrainedChecker` pools them, and the loss on which words are at fault."""
        batch = Batch(self.tokenizer)
        for example in part:
            batch.add(example.pair)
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


def _kind_loss(logits: Tensor, examples: list[Example]) -> Tensor:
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
