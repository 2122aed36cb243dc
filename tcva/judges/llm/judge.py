"""Ties the prompt, the client and the reader of replies together."""

import asyncio
import json
import logging
import re
import threading
from collections.abc import Sequence
from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Judgement, Usage
from tcva.judges.base import JudgeError, JudgeFailed
from tcva.judges.llm import prompt
from tcva.judges.llm.client import Bill, Client
from tcva.judges.llm.faults import TooLong
from tcva.judges.llm.grading import MOST_BACKGROUND, MOST_CALLS, MOST_ROWS, Grading
from tcva.judges.llm.lines import count_tokens
from tcva.judges.llm.model import address, retirement_warning
from tcva.judges.llm.pacing import Pacer
from tcva.judges.llm.reply import BadReply, Grades, read_reply
from tcva.judges.settings import SMALLEST_WINDOW, JudgeSettings

log = logging.getLogger("tcva")

REASONING_TOKENS = 4096
_ROW_TOKENS, _INSTRUCTION_TOKENS, _SENTENCE_TOKENS = 60, 700, 25
# Splitting more characters than this would hold up the event loop.
_SPLIT_IN_THREAD = 100_000


class LLMJudge:
    """See `tcva.judges.base.Judge`."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._settings = settings
        self._pacer = Pacer(settings.max_concurrency)
        self._client: Client | None = None
        self._loading = threading.Lock()
        self.name = settings.model
        # Two servers may offer different models under one name. A password in the address is no part of that.
        server = re.sub(r"//[^/]*@", "//", address(settings) or "")
        wording = [prompt.WORDING, *prompt.EXAMPLES.values()]
        identity = json.dumps([settings.model, server, settings.params, wording], sort_keys=True)
        self.version = sha256(identity.encode()).hexdigest()[:10]

    @property
    def concurrency(self) -> int:
        return self._pacer.limit

    @property
    def price_known(self) -> bool:
        return self._client is not None and self._client.pricing.known

    async def start(self) -> None:
        if self._client is None:
            await asyncio.to_thread(self._load)

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        client = self._client or self._load()
        answer = count_tokens(exchange.answer)
        evidence = sum(map(count_tokens, exchange.evidence or ()))
        background = prompt.background(exchange, any(each.sees_history for each in criteria), MOST_BACKGROUND)
        background += exchange.guidance + "".join(each.check or "" for each in criteria)
        rows = answer // _SENTENCE_TOKENS + 1
        batches, windows = rows // MOST_ROWS + 1, evidence // (client.model.window // 2) + 1
        passes = windows + (windows > 1)
        calls = min(batches * passes, 2 * MOST_CALLS)
        sent = calls * (_INSTRUCTION_TOKENS + count_tokens(background) + evidence // windows + answer // batches)
        received = calls * ((rows // batches + len(criteria)) * _ROW_TOKENS + self._thinking(client) // 4)
        return Usage(calls, sent, received, client.pricing.expected(sent, received))

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        client, bill = self._client or await asyncio.to_thread(self._load), Bill()
        try:
            return Judgement(await self._grade(client, exchange, criteria, bill), bill.usage)
        except JudgeError as error:
            error.usage = bill.usage
            raise

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _load(self) -> Client:
        with self._loading:
            if self._client is None:
                self._client = Client(self._settings, self._pacer)
                if warning := retirement_warning(self._client.model):
                    log.warning(warning)
            return self._client

    def _thinking(self, client: Client) -> int:
        return min(REASONING_TOKENS, client.model.max_reply) if client.reasons else 0

    async def _grade(
        self, client: Client, exchange: Exchange, criteria: Sequence[Criterion], bill: Bill
    ) -> dict[str, Assessment]:
        length = len(exchange.answer) + sum(map(len, exchange.evidence or ()))
        window = client.model.window
        while window >= SMALLEST_WINDOW:
            plan = partial(Grading, exchange, criteria, window)
            grading = await asyncio.to_thread(plan) if length > _SPLIT_IN_THREAD else plan()
            try:
                return await grading.run(partial(self._ask, client, exchange, bill))
            except TooLong:
                # The window is smaller than was thought, or the text takes more tokens.
                used = min(window, grading.window_needed)
                window = max(used // 2, SMALLEST_WINDOW) if used > SMALLEST_WINDOW else 0
        raise JudgeFailed("too_long", f"the exchange does not fit the context window of {self.name}, even in parts")

    async def _ask(self, client: Client, exchange: Exchange, bill: Bill, request: prompt.Request) -> Grades:
        rows = len(request.sentences) + len(request.passages) + len(request.criteria)
        allowed = 2 * rows * _ROW_TOKENS + self._thinking(client)
        was_cut_off = False
        for _ in range(2):
            completion = await client.complete(request, min(allowed, client.model.max_reply), bill)
            try:
                grades = read_reply(completion, request, exchange)
            except BadReply as bad:
                was_cut_off = completion.cut_off
                request = replace(request, problem="it was cut off" if was_cut_off else str(bad))
                allowed += (allowed + REASONING_TOKENS) * was_cut_off
            else:
                # A model that needed more room probably reasons first, and will need it again.
                client.reasons |= was_cut_off
                return grades
        raise JudgeFailed("bad_reply", f"{self.name} twice gave a reply that cannot be used: {request.problem}")
