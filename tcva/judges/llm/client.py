"""Calls the model, with short retries, and tells an outage from a refusal of one exchange."""

import asyncio
import random
import re
import time

from msgspec import Struct

from tcva.judgement import NO_USAGE, Usage
from tcva.judges.base import JudgeFailed, JudgeUnavailable
from tcva.judges.llm import prompt
from tcva.judges.llm.catalog import Catalog
from tcva.judges.llm.completion import ERROR_IN_REPLY, Completion, error_message, read_completion
from tcva.judges.llm.faults import ProviderRefused, TooLong, classify, filtered, retry_after
from tcva.judges.llm.lines import count_tokens
from tcva.judges.llm.model import describe, least_effort, read_key
from tcva.judges.llm.options import SHORT_REPLY, Negotiator, Option, Options
from tcva.judges.llm.pacing import Pacer
from tcva.judges.llm.pricing import Pricing
from tcva.judges.llm.schema import reply_schema
from tcva.judges.llm.transport import Json, ProviderError, Response, open_transport
from tcva.judges.settings import JudgeSettings

ATTEMPTS = 3
FIRST_BACKOFF = 0.25
LONGEST_WAIT = 10.0
"""A longer Retry-After is an outage: until it is over, calls fail at once."""

_STRAIN = ("rate_limited", "timeout", "overloaded")
_REASONING_PARAMS = {"reasoning_effort", "thinking", "reasoning", "think", "thinkingConfig", "output_config"}
_LIMIT_PARAMS = ("max_tokens", "max_completion_tokens")
_SECRET_LIKE = re.compile(r"\?\S+|//\S+@|Bearer \S+|[\w*+/=-]{28,}")


class Bill(Struct):
    """What one exchange has cost so far."""

    usage: Usage = NO_USAGE


class Client:
    def __init__(self, settings: JudgeSettings, pacer: Pacer) -> None:
        """Blocks while libraries load."""
        self._settings, self._pacer = settings, pacer
        self.model = model = describe(settings)
        self.pricing = Pricing(settings.price, model.facts)
        self._catalog = Catalog()
        self._transport = open_transport(settings, model)
        self._key = read_key(settings, model.provider)
        self._paused_until = 0.0
        self._users_limit = next((settings.params[name] for name in _LIMIT_PARAMS if name in settings.params), None)
        extra = settings.params.get("extra_body")
        self._user_sets_effort = not _REASONING_PARAMS.isdisjoint(
            [*settings.params, *(extra if isinstance(extra, dict) else ())]
        )
        least = least_effort(model.provider, model.name, model.facts)
        self._effort = settings.params.get("reasoning_effort") if self._user_sets_effort else least
        self.reasons = model.reasons_at(self._effort)
        """Whether a reply needs room for reasoning."""
        wanted = {
            Option.LIMIT_NAME: True,
            Option.LONG_REPLY: True,
            Option.SCHEMA: model.takes_schema,
            Option.BOUNDS: model.self_hosted,
            Option.EFFORT: self._effort and (model.may_reason or model.maybe_self_hosted),
            Option.TEMPERATURE: model.takes_temperature(self._effort),
        }
        self._negotiator = Negotiator(settings.model, {option for option, sent in wanted.items() if sent})

    async def complete(self, request: prompt.Request, max_tokens: int, bill: Bill) -> Completion:
        """Raises TooLong or a JudgeError."""
        if request.problem and self.model.maybe_self_hosted:
            # A model that cannot keep to the form is probably a small one, whose server can hold it to the form.
            self._negotiator.wanted.add(Option.BOUNDS)
        harmless, refused_with = None, set()
        while True:
            options = self._negotiator.options
            try:
                return await self._with_retries(request, max_tokens, options, bill)
            except ProviderRefused as refused:
                status = refused.status
            if options in refused_with:
                reason = "bad_reply" if status == 200 else "judge_refused"
                raise JudgeFailed(reason, f"{self._settings.model} refused this exchange (HTTP {status})")
            refused_with.add(options)
            harmless = harmless or prompt.harmless(request.criteria)
            await self._test_server(harmless, max_tokens, options, bill)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _test_server(self, harmless: prompt.Request, max_tokens: int, sent: Options, bill: Bill) -> None:
        """Some providers answer a wrong key or an empty account with a 400, which is an outage all the same."""
        try:
            await self._negotiator.after_refusal(
                sent, lambda each: self._with_retries(harmless, max_tokens, each, bill)
            )
        except ProviderRefused as refused:
            status, said = refused.status, refused.said.replace(self._key or "\0", "…")
        else:
            return
        raise JudgeUnavailable(
            "provider_error" if status == 200 else "rejected",
            f"{self._settings.model} answers even a test request with an error (HTTP {status}): check the key, the "
            f"account, api_base and params. It said: {' '.join(_SECRET_LIKE.sub('…', said).split())[:300]}",
        )

    async def _with_retries(self, request: prompt.Request, max_tokens: int, options: Options, bill: Bill) -> Completion:
        attempt, timeouts = 0, 0
        while True:
            async with self._pacer.slot() as ticket:
                await self._sit_out_pause()
                began = time.monotonic()
                try:
                    completion = await self._call(request, max_tokens, options, bill)
                except ProviderError as error:
                    failure, in_reply = self._failure(error), error.status == 200
                else:
                    took = (time.monotonic() - began) / self._settings.timeout
                    if took > 1 / 2:
                        self._pacer.strained(ticket)
                    elif took < 1 / 4:
                        self._pacer.eased()
                    return completion
                reason = failure.reason if isinstance(failure, JudgeUnavailable) else None
                if reason in _STRAIN:
                    self._pacer.strained(ticket)
            attempt, timeouts = attempt + 1, timeouts + (reason == "timeout")
            if not (in_reply or reason in (*_STRAIN, "provider_error")) or attempt == ATTEMPTS or timeouts == 2:
                raise failure
            await asyncio.sleep(FIRST_BACKOFF * 2 ** (attempt - 1) * random.uniform(0.5, 1.5))

    async def _call(self, request: prompt.Request, max_tokens: int, options: Options, bill: Bill) -> Completion:
        if isinstance(self._users_limit, int):
            max_tokens = self._users_limit
        elif Option.LONG_REPLY not in options:
            max_tokens = min(max_tokens, SHORT_REPLY)
        response = await self._send(request, max_tokens, options, bill)
        completion = read_completion(response.body)
        said, usage = error_message(completion), self._usage(request, response, completion)
        if completion.completion_tokens or not said:
            bill.usage += usage
        if completion.refused:
            raise filtered(self._settings)
        if said:
            raise ProviderError(ERROR_IN_REPLY, 200, said)
        if completion.cut_off and usage.prompt_tokens > max_tokens > 2 * usage.completion_tokens:
            # It stopped well short of the limit that we set, so the window was full.
            raise TooLong
        return completion

    async def _send(self, request: prompt.Request, max_tokens: int, options: Options, bill: Bill) -> Response:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._transport.send(self._body(request, max_tokens, options), self._key)
        except (TimeoutError, asyncio.CancelledError) as stopped:
            # A provider finishes and bills a call that we have stopped waiting for, so a guess at its cost counts.
            sent, received = request.tokens(), max_tokens // 4
            bill.usage += Usage(1, sent, received, self.pricing.expected(sent, received))
            if isinstance(stopped, asyncio.CancelledError):
                raise
            raise ProviderError("Timeout", 408, "") from None

    def _failure(self, error: ProviderError) -> Exception:
        failure = classify(error, self._settings, self.model.provider)
        reason = failure.reason if isinstance(failure, JudgeUnavailable) else None
        if reason == "unauthorized":
            # A mounted secret may have been rotated.
            try:
                self._key = read_key(self._settings, self.model.provider)
            except JudgeUnavailable as no_key:
                return no_key
        elif reason in ("rate_limited", "overloaded", "provider_error"):
            self._paused_until = max(self._paused_until, time.monotonic() + retry_after(error))
        return failure

    async def _sit_out_pause(self) -> None:
        while (wait := self._paused_until - time.monotonic()) > 0:
            if wait > LONGEST_WAIT:
                raise JudgeUnavailable("rate_limited", f"{self._settings.model} asks for a pause of {wait:.0f} s")
            await asyncio.sleep(wait)

    def _body(self, request: prompt.Request, max_tokens: int, options: Options) -> Json:
        body: Json = {
            "messages": [{"role": "system", "content": request.system()}, {"role": "user", "content": request.user()}]
        }
        if self._users_limit is None:
            body[self.model.limit_names[Option.LIMIT_NAME not in options]] = max_tokens
        if Option.TEMPERATURE in options:
            body["temperature"] = 0
        if Option.EFFORT in options:
            body["reasoning_effort"] = self._effort
        if Option.SCHEMA in options:
            schema = {"name": "grades", "strict": True, "schema": reply_schema(request, Option.BOUNDS in options)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _usage(self, request: prompt.Request, response: Response, completion: Completion) -> Usage:
        if not self.model.facts:
            self._learn_model(completion)
        sent = completion.prompt_tokens or request.tokens()
        received = completion.completion_tokens or count_tokens("".join(completion.texts) + completion.reasoning)
        return Usage(1, sent, received, self.pricing.charged(sent, received, completion.cached_tokens, response.usd))

    def _learn_model(self, completion: Completion) -> None:
        """The reply of a deployment or an alias names the model behind it, and shows whether that reasons."""
        provider, name = self.model.provider, completion.served_model
        if facts := self._catalog.facts(provider, name):
            self.pricing.served_by(facts)
        if completion.reasoning_tokens:
            self.reasons = True
            if not (self._user_sets_effort or self._effort):
                self._effort = least_effort(provider, name, facts) or "low"
                self._negotiator.wanted.add(Option.EFFORT)
