"""The local judge: small models on the CPU, on a pool of threads."""

import asyncio
import hashlib
import logging
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import NO_USAGE, Judgement, Usage
from tcva.judges.base import JudgeError, JudgeFailed, JudgeUnavailable
from tcva.judges.local.runtime.cores import usable_cores
from tcva.judges.local.runtime.models import EMBEDDING, Source, checker_source, digest_files, prepare
from tcva.judges.settings import LOCAL, JudgeSettings

if TYPE_CHECKING:
    from tcva.judges.local.grader import Grader

log = logging.getLogger("tcva")

_PACKAGE = Path(__file__).parent
_SHARED_CODE = ("sentences.py", "tool_calls.py")
MAX_ANSWER = 50_000
MAX_EVIDENCE = 2_000_000
"""Characters."""

_graders: dict[str, "Grader"] = {}
_loading = threading.Lock()


class LocalJudge:
    """Judges faithfulness and relevance in English, with no key and at no cost."""

    name = LOCAL
    price_known = True

    def __init__(self, settings: JudgeSettings) -> None:
        self._source = checker_source(settings.local_model)
        self.version = _version(self._source)
        self._cores = usable_cores()
        self._pool: ThreadPoolExecutor | None = None
        self._grader: Future[Grader] | None = None

    @property
    def concurrency(self) -> int:
        # One exchange waits behind each that runs, so that no core idles while results are stored.
        return self._cores * 2

    async def start(self) -> None:
        await self._loaded()

    async def _loaded(self) -> "Grader":
        if self._grader is None or (self._grader.done() and self._grader.exception()):
            self._grader = _in_daemon_thread(lambda: load_grader(self._source))
        return self._grader.result() if self._grader.done() else await asyncio.wrap_future(self._grader)

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        return NO_USAGE

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        if len(exchange.answer) > MAX_ANSWER or sum(map(len, exchange.evidence or ())) > MAX_EVIDENCE:
            raise JudgeFailed(
                "too_long",
                f"the local judge reads {MAX_ANSWER:,} characters of answer and {MAX_EVIDENCE:,} of evidence",
            )
        grader = await self._loaded()
        self._pool = self._pool or ThreadPoolExecutor(self._cores, "local-judge")
        try:
            return Judgement(await asyncio.wrap_future(self._pool.submit(grader.assess, exchange, criteria)))
        except JudgeError:
            raise
        except Exception as error:
            # The error's own message may quote the conversation.
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"the local judge failed with {type(error).__name__}"
            log.error("%s at %s:%s", message, place.filename, place.lineno)
            raise JudgeFailed("judge_error", message) from None

    async def aclose(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._pool = None


def _version(source: Source) -> str:
    """Changes with the models and with every file that a verdict depends on, so that nobody has to remember it."""
    own = sorted(path for pattern in ("*.py", "*.npy") for path in _PACKAGE.rglob(pattern))
    code = digest_files(*own, *(_PACKAGE.parents[1] / name for name in _SHARED_CODE))
    models = f"{source.fingerprint()} {EMBEDDING.fingerprint()}".encode()
    return f"{LOCAL}-{hashlib.sha256(code + models).hexdigest()[:10]}"


def load_grader(source: Source) -> "Grader":
    """Blocks while the models download and load. Judges with the same model share one copy."""
    with _loading:
        if (key := source.fingerprint()) not in _graders:
            from tcva.judges.local.grader import Grader

            folder = prepare(source)
            try:
                _graders[key] = Grader(folder, prepare(EMBEDDING), is_trained=bool(source.adapter))
            except JudgeError:
                raise
            except Exception as error:
                raise JudgeUnavailable(
                    "model_unfit",
                    f"cannot load the models in {folder.parent}; delete them to prepare them anew: {error}",
                ) from error
        return _graders[key]


def _in_daemon_thread(load: Callable[[], "Grader"]) -> "Future[Grader]":
    """Unlike `asyncio.to_thread`, lets the process end in the middle of a download."""
    result: Future[Grader] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(load())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="local-judge-load", daemon=True).start()
    return result
