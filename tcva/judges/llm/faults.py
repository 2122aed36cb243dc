"""Tells what a provider's error means: an outage, a request that is too long, or a refusal.

Providers quote the request and the key in their errors, so no error of theirs is passed on, even as a cause.
"""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from tcva.judges.base import JudgeFailed, JudgeUnavailable
from tcva.judges.llm.transport import ProviderError
from tcva.judges.settings import JudgeSettings

LONGEST_PAUSE = 900.0


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_TOO_LONG = _words(
    r"context[ _]?(?:length|window|size|limit)|maximum model length|(?:prompt|input|string) (?:is )?too long"
    r"|too many (?:input )?tokens|reduce the length of|tokens exceed|maximum number of tokens|max_new_tokens"
)
# More than a minute's allowance of tokens comes as a rate limit, but no wait would help.
_OVER_ALLOWANCE = _words(r"request (?:is )?too large")
_FILTERED = _words(r"content[_ ]?(?:filter|policy|management policy)|safety system|invalid_prompt")
_NO_CREDIT = _words(
    r"insufficient[_ ](?:quota|balance|credit|funds)|billing[_ ](?:hard[_ ]limit|not[_ ]active)|credit balance"
    r"|budget[_ ](?:has been )?exceeded|out of credits|exceeded_current_quota"
)
_NO_KEY = _words(r"missing [\w ]{0,30}(?:key|credentials)|api_key client option must be set")
_DELAY = _words(r"""(?:retry_?delay\W{1,8}|(?:retry|try again) (?:in|after) )(?:(\d+)m(?!s))?(\d+(?:\.\d+)?) ?(ms|s)""")
_EXTRAS = (
    (_words(r"No module named 'google|Google Cloud SDK not found"), "google-auth", "vertex"),
    (_words(r"No module named 'azure|azure-identity"), "azure-identity", "azure"),
)


class TooLong(Exception):
    """The request does not fit the model's window, or the account's allowance."""


class ProviderRefused(Exception):
    """An error that may be due to this exchange, or to every request."""

    def __init__(self, error: ProviderError) -> None:
        super().__init__(error.kind)
        self.status, self.said = error.status, error.said


def filtered(settings: JudgeSettings) -> JudgeFailed:
    return JudgeFailed("judge_refused", f"the content filter of {settings.model} stopped this exchange")


def classify(error: ProviderError, settings: JudgeSettings, provider: str) -> Exception:
    """TooLong, ProviderRefused or a JudgeError."""
    name, status, said = settings.model, error.status, error.said
    for words, package, extra in _EXTRAS:
        if words.search(said) and status not in (400, 403, 422, 429):
            remedy = f"install it with `pip install 'tcva-sidecar[{extra}]'`"
            return JudgeUnavailable("no_key", f"{name} needs the package {package} to sign in: {remedy}")
    if status == 402 or (status == 429 and _NO_CREDIT.search(said)):
        return JudgeUnavailable("rejected", f"{name} has no credit or quota left (HTTP {status}): check the account")
    if status == 413 or error.kind == "ContextWindowExceededError" or (status == 429 and _OVER_ALLOWANCE.search(said)):
        return TooLong()
    if status in (400, 422) and _TOO_LONG.search(said):
        return TooLong()
    if error.kind == "ContentPolicyViolationError" or (status == 400 and _FILTERED.search(said)):
        return filtered(settings)
    if status == 408:
        return JudgeUnavailable("timeout", f"{name} gave no reply in {settings.timeout:g} s")
    if status in (200, 400, 403, 422):
        return ProviderRefused(error)
    # Some of LiteLLM's providers report a missing key as a failure to connect.
    if status == 401 or (status == 500 and _NO_KEY.search(said)):
        return JudgeUnavailable(
            "unauthorized",
            f"the key for {name} is missing or wrong: set the provider's usual variable, such as "
            f"{provider.upper()}_API_KEY, or the judge's api_key_env or api_key_file",
        )
    if status in (301, 302, 303, 307, 308):
        return JudgeUnavailable("rejected", f"{name} redirects (HTTP {status}): set api_base to the final address")
    if status == 404:
        return JudgeUnavailable("unknown_model", f"{name} was not found (HTTP 404): check model and api_base")
    if status == 429:
        return JudgeUnavailable("rate_limited", f"{name} is over its rate limit or quota (HTTP 429)")
    return JudgeUnavailable(
        "overloaded" if status in (503, 529) or "overloaded" in said.lower() else "provider_error",
        f"{name} is down or cannot be reached ({error.kind}): check the provider and api_base",
    )


def retry_after(error: ProviderError) -> float:
    """The seconds that the provider asks us to wait, in a header or, as Gemini does, in the body."""
    header = error.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if milliseconds := error.headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif header.replace(".", "", 1).isdecimal():
            seconds = float(header)
        elif header:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        elif delay := _DELAY.search(error.said):
            seconds = 60 * int(delay[1] or 0) + float(delay[2]) / (1000 if delay[3].lower() == "ms" else 1)
        else:
            seconds = 0
        return min(LONGEST_PAUSE, seconds)
    return 0.0
