"""Exchanges that can be told apart in the ledger: no two have the same series and tally."""

import json
import time
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from tcva import Tally, Verdict
from tests.traces import builders

TENANTS = [f"tenant{number}" for number in range(10)]
DOMAINS = [f"domain{number}" for number in range(5)]
VERDICTS = [each for count in range(1, 7) for each in combinations_with_replacement(Verdict, count)]
DOCUMENT = "The pool opens at 7 am, and a day pass costs 6 euros."
MALFORMED = [b'{"answer": "cut of', b"\xff\xfe\x00", b"[1, 2"]


class Exchange(NamedTuple):
    number: int
    tenant: str
    domain: str
    verdicts: tuple
    topic: str
    """Exchanges with the same topic of conversation, tenant and verdicts have the same content."""
    traced: bool

    @property
    def answer(self):
        return " ".join(
            f"Point {n} on {self.topic} for {self.tenant} holds ({verdict})." for n, verdict in enumerate(self.verdicts)
        )

    @property
    def cell(self):
        return self.tenant, self.domain, "tally", "faithfulness", "", Tally.of(self.verdicts)

    def records(self):
        if not self.traced:
            labels = {"id": f"e{self.number}", "tenant": self.tenant, "domain": self.domain}
            return [json.dumps(labels | {"question": "When?", "context": [DOCUMENT], "answer": self.answer}).encode()]
        trace, at = (self.number + 1).to_bytes(16), time.time() - builders.NOW - 2
        # Only the retrieval span has the evidence, and nothing shows that it is missing.
        spans = [
            builders.retrieval(DOCUMENT, trace=trace, id=2, at=at + 0.1),
            builders.chat(answer=self.answer, system=None, trace=trace, id=3, at=at + 1),
            builders.root({"tenant.id": self.tenant}, trace=trace, at=at, lasts=2),
        ]
        return [builders.otlp(span, resource={"service.name": self.domain}).value for span in spans]


def make_traffic(count, dice):
    """The exchanges to judge ahead of the faults, and the rest, among which their content comes again."""
    cached, rest = [], []
    for verdicts, tenant in list(product(VERDICTS, TENANTS))[: count // len(DOMAINS)]:
        repeated, traced = dice.random() < 0.25, dice.random() < 0.25
        for place, domain in enumerate(DOMAINS):
            topic = "the usual" if repeated and place < 2 else domain
            exchange = Exchange(len(cached) + len(rest), tenant, domain, verdicts, topic, traced)
            (cached if repeated and place == 0 else rest).append(exchange)
    dice.shuffle(rest)
    return cached, rest
