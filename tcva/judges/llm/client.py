"""Calls the model, with short retries, and tells an outage from a refusal of one exchange.

Providers quote the request and the key in their errors, so no error of theirs is passed on, even as a cause.
"""

import asyncio
import random
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec import Struct

from tcva.judgement import NO_USAGE, Usage
from tcva.judges.base import JudgeFailed, JudgeUnavailable
from tcva.judges.llm import prompt
from tcva.judges.llm.model import describe, load_litellm, read_key
from tcva.judges.llm.pacing import Pacer
from tcva.judges.settings import JudgeSettings

ATTEMPTS = 3
FIRST_BACKOFF = 0.25
LONGEST_WAIT = 10.0
"""A longer Retry-After is an outage: until it is over, calls fail at once."""
LONGEST_PAUSE = 900.0

_TEST_TOKENS = 4096
_NO_KEY = re.compile(r"missing [\w ]{0,30}key", re.IGNORECASE)
# LiteLLM knows only some servers' words for it.
_TOO_LONG = re.compile(
    r"exceeds the context window|longer than the maximum model length"
    r"|model with a larger context length|reduce the length of the messages",
    re.IGNORECASE,
)
_SECRET_LIKE = re.compile(r"\?\S+|//\S+@|Bearer \S+|[\w*+/=-]{28,}")


class TooLong(Exception):
    """The request does not fit the model's window."""


class _Refused(Exception):
    """A 4xx that may be due to this exchange, or to every request. The message may quote the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Bill(Struct):
    """What one exchange has cost so far."""

    usage: Usage = NO_USAGE


class Completion(Struct, frozen=True):
    text: str
    cut_off: bool


class _Options(Struct, frozen=True):
    """What is sent unless the server turns it down."""

    schema: bool
    temperature: bool


def count_tokens(text: str) -> int:
    """A quick guess for any tokeniser and script, on the high side for prose."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 3 + 1


class Client:
    def __init__(self, settings: JudgeSettings, pacer: Pacer) -> None:
        """Blocks while LiteLLM loads."""
        self._settings, self._pacer = settings, pacer
        self._litellm = load_litellm()
        self.model = describe(self._litellm, settings)
        self._key = read_key(settings, self.model.provider)
        self._options = _Options(schema=self.model.takes_schema, temperature=True)
        self._paused_until = 0.0

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        price = self.model.price
        return (prompt_tokens * price.input + completion_tokens * price.output) / 1e6 if price else 0.0

    async def complete(self, request: prompt.Request, max_tokens: int, bill: Bill) -> Completion:
        """Raises TooLong or a JudgeError."""
        while True:
            options = self._options
            try:
                return await self._with_retries(request, max_tokens, options, bill)
            except _Refused as refused:
                status = refused.status
            if self._options == options:
                self._options = await self._accepted_options(request, max_tokens, bill)
            if self._options == options:
                raise JudgeFailed("judge_refused", f"{self._settings.model} refused this exchange (HTTP {status})")

    async def _accepted_options(self, request: prompt.Request, max_tokens: int, bill: Bill) -> _Options:
        """Sends a harmless exchange, with ever fewer options. If that fails too, no exchange is to blame.

        Some providers answer a wrong key or an empty account with a 400, and each words its errors differently.
        """
        now, refusals = self._options, []
        choices = [_Options(schema, warm) for schema in (now.schema, False) for warm in (now.temperature, False)]
        harmless = prompt.harmless(request.criteria)
        for options in dict.fromkeys(choices):
            try:
                await self._with_retries(harmless, min(max_tokens, _TEST_TOKENS), options, bill)
            except _Refused as refused:
                refusals.append(refused)
            else:
                return options
        said = str(refusals[0]).replace(self._key, "…") if self._key else str(refusals[0])
        raise JudgeUnavailable(
            "rejected",
            f"{self._settings.model} refuses even a test request (HTTP {refusals[0].status}): check the key, the "
            f"account and the judge's params. It said: {' '.join(_SECRET_LIKE.sub('…', said).split())[:300]}",
        )

    async def _with_retries(
        self, request: prompt.Request, max_tokens: int, options: _Options, bill: Bill
    ) -> Completion:
        attempt, timeouts = 0, 0
        while True:
            async with self._pacer.slot() as ticket:
                await self._sit_out_pause()
                arguments, began = self._arguments(request, max_tokens, options), time.monotonic()
                try:
                    # LiteLLM's time-out is between bytes, so a reply that trickles would never meet it.
                    async with asyncio.timeout(self._settings.timeout):
                        response = await self._litellm.acompletion(**arguments)
                except Exception as error:
                    failure = self._classify(error)
                else:
                    took = (time.monotonic() - began) / self._settings.timeout
                    if took > 1 / 2:
                        self._pacer.strained(ticket)
                    elif took < 1 / 4:
                        self._pacer.eased()
                    return self._read(response, request, arguments["max_tokens"], bill)
                reason = failure.reason if isinstance(failure, JudgeUnavailable) else None
                if reason in ("rate_limited", "timeout", "overloaded"):
                    self._pacer.strained(ticket)
            attempt, timeouts = attempt + 1, timeouts + (reason == "timeout")
            passing = reason in ("rate_limited", "timeout", "overloaded", "provider_error")
            if not passing or attempt == ATTEMPTS or timeouts == 2:
                raise failure
            await asyncio.sleep(FIRST_BACKOFF * 2 ** (attempt - 1) * random.uniform(0.5, 1.5))

    async def _sit_out_pause(self) -> None:
        while (wait := self._paused_until - time.monotonic()) > 0:
            if wait > LONGEST_WAIT:
                raise JudgeUnavailable("rate_limited", f"{self._settings.model} asks for a pause of {wait:.0f} s")
            await asyncio.sleep(wait)

    def _arguments(self, request: prompt.Request, max_tokens: int, options: _Options) -> dict[str, Any]:
        arguments: dict[str, Any] = {"max_tokens": max_tokens, "drop_params": True, **self.model.params}
        if options.temperature:
            arguments["temperature"] = 0
        if options.schema:
            schema = {"name": "grades", "strict": True, "schema": prompt.schema(request, self.model.self_hosted)}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {
            **arguments,
            **self._settings.params,
            "model": self._settings.model,
            "messages": [{"role": "system", "content": request.system()}, {"role": "user", "content": request.user()}],
            "api_base": self._settings.api_base,
            "api_key": self._key,
            "timeout": self._settings.timeout,
            "max_retries": 0,
            # Keeps the text from any callbacks that the program around us has given LiteLLM.
            "no-log": True,
        }

    def _read(self, response: Any, request: prompt.Request, max_tokens: int, bill: Bill) -> Completion:
        choice = response.choices[0] if response.choices else None
        text = (choice.message.content if choice else None) or ""
        reported = getattr(response, "usage", None)
        prompt_tokens = getattr(reported, "prompt_tokens", 0) or count_tokens(request.system() + request.user())
        completion_tokens = getattr(reported, "completion_tokens", 0) or count_tokens(text)
        # LiteLLM's figure knows the discount on cached tokens.
        usd = None
        if self.model.price and not self._settings.price:
            with suppress(Exception):
                usd = self._litellm.completion_cost(response)
        bill.usage += Usage(1, prompt_tokens, completion_tokens, usd or self.cost(prompt_tokens, completion_tokens))
        finish = choice.finish_reason if choice else None
        if finish == "content_filter":
            raise self._filtered()
        if finish == "length" and prompt_tokens > max_tokens > 2 * completion_tokens:
            # It stopped well short of the limit that we set, so the window was full.
            raise TooLong
        return Completion(text, cut_off=finish == "length")

    def _filtered(self) -> JudgeFailed:
        return JudgeFailed("judge_refused", f"the content filter of {self._settings.model} stopped this exchange")

    def _classify(self, error: Exception) -> Exception:
        name, status = self._settings.model, getattr(error, "status_code", None)
        too_long = status == 413 or (status in (400, 422) and _TOO_LONG.search(str(error)))
        if too_long or isinstance(error, self._litellm.ContextWindowExceededError):
            return TooLong()
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return self._filtered()
        if isinstance(error, TimeoutError) or status == 408:
            return JudgeUnavailable("timeout", f"{name} gave no reply in {self._settings.timeout:g} s")
        if status in (400, 403, 422):
            return _Refused(status, str(error))
        # Some of LiteLLM's providers report a missing key as a failure to connect.
        if status == 401 or (isinstance(error, self._litellm.APIConnectionError) and _NO_KEY.search(str(error))):
            # A mounted secret may have been rotated.
            self._key = read_key(self._settings, self.model.provider)
            return JudgeUnavailable(
                "unauthorized",
                f"the key for {name} is missing or wrong: set the provider's usual variable, such as "
                f"{self.model.provider.upper()}_API_KEY, or the judge's api_key_env or api_key_file",
            )
        if status == 402:
            return JudgeUnavailable("rejected", f"{name} asks for payment (HTTP 402): check the account's balance")
        if status == 404:
            return JudgeUnavailable("unknown_model", f"{name} was not found (HTTP 404): check model and api_base")
        self._paused_until = max(self._paused_until, time.monotonic() + _retry_after(error))
        if status == 429:
            return JudgeUnavailable("rate_limited", f"{name} is over its rate limit or quota (HTTP 429)")
        return JudgeUnavailable(
            "overloaded" if status in (503, 529) else "provider_error",
            f"{name} is down or cannot be reached ({type(error).__name__}): check the provider and api_base",
        )


def _retry_after(error: Exception) -> float:
    """Seconds, from a header that holds a number or a date."""
    headers = getattr(error, "litellm_response_headers", None) or getattr(getattr(error, "response", 0), "headers", {})
    value = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError, OverflowError):
        numeric = value.replace(".", "", 1).isdecimal()
        return min(LONGEST_PAUSE, float(value) if numeric else parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0
