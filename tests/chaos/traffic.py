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
    follows: int | None = None
    """The number of an earlier exchange, whose trace this one continues."""
    began: float | None = None
    """When its agent run began. The first steps were sent then."""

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
        at, root = time.time() - builders.NOW - 2, self._span(0)
        start = at if self.began is None else self.began - builders.NOW
        spans = [
            builders.chat(answer=self.answer, system=None, trace=self._trace, id=self._span(2), parent=root, at=at + 1),
            builders.root({"tenant.id": self.tenant}, trace=self._trace, id=root, at=start, lasts=at + 2 - start),
        ]
        return self._encoded([self._retrieval(at), *spans] if self.began is None else spans)

    def first_steps(self):
        at, request = self.began - builders.NOW, {"type": "tool_call", "id": "c", "name": "think", "arguments": {}}
        asks = builders.chat(answer=[builders.says("assistant", request)], system=None, trace=self._trace, at=at + 0.3)
        return self._encoded([self._retrieval(at), asks])

    @property
    def _trace(self):
        return ((self.number if self.follows is None else self.follows) + 1).to_bytes(16)

    def _span(self, place):
        return 10**6 + 3 * self.number + place

    def _retrieval(self, at):
        """Only this span has the evidence, and nothing shows that it is missing."""
        return builders.retrieval(DOCUMENT, trace=self._trace, id=self._span(1), parent=self._span(0), at=at + 0.1)

    def _encoded(self, spans):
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


def with_long_traces(cached, rest):
    """Makes some traced exchanges later turns of judged traces, and returns others as agent runs that begin now."""
    judged, usual, agents = [each.number for each in cached if each.traced], [], []
    for exchange in rest:
        if exchange.traced and exchange.number % 4 == 0:
            agents.append(exchange._replace(began=time.time() - 2))
        else:
            usual.append(exchange._replace(follows=judged.pop()) if exchange.traced and judged else exchange)
    return usual, agents
