"""Runs the story against a sidecar of its own, or against what the user names, until it ends or is interrupted."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
from rich.text import Text

from sidecar.app.service import Service
from sidecar.commands.demo.narration import Narrator
from sidecar.commands.demo.story import Story
from sidecar.commands.demo.targets import Send, Server, kafka_sender
from sidecar.commands.demo.traffic import RULES
from sidecar.config import Config
from sidecar.config.kafka import KafkaConfig
from sidecar.config.loading import validate_config
from sidecar.core.errors import UserError
from sidecar.store.sqlite.store import SQLiteStore
from tcva.judges import JudgeError


class Options(NamedTuple):
    listen: str | None
    to: str | None
    kafka: str | None
    topic: str
    watch: str | None
    once: bool


async def perform(config: Config, options: Options, narrator: Narrator) -> None:
    if sys.platform != "win32" and (task := asyncio.current_task()):
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError), narrator.live:
        async with AsyncExitStack() as stack:
            session = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)))
            send: Send
            watch = options.watch
            if options.kafka:
                send = await stack.enter_async_context(kafka_sender(_kafka(config, options), options.topic))
            elif options.to:
                receiver = Server(session, options.to)
                send, watch = receiver.send, watch or (options.to if await receiver.is_sidecar() else None)
            else:
                watch = await stack.enter_async_context(_own_sidecar(config, options.listen or config.listen, narrator))
                send = Server(session, watch).send
            story = Story(send, Server(session, watch) if watch else None, narrator)
            await story.tell()
            if not options.once:
                await story.go_on()


def _kafka(config: Config, options: Options) -> KafkaConfig:
    """TLS and the login come from the config."""
    given = {"brokers": (options.kafka or "").split(","), "topics": {options.topic: "otlp_traces"}}
    section = validate_config({"kafka": given}, "--kafka or --topic").kafka
    assert section
    return config.kafka.model_copy(update={"brokers": section.brokers}) if config.kafka else section


@asynccontextmanager
async def _own_sidecar(own: Config, listen: str, narrator: Narrator) -> AsyncIterator[str]:
    """Of the user's config it takes only the judge, so it reaches none of their stores, topics or sinks."""
    # A day's traffic comes at once, which a slow machine must not take for an overload.
    quick = {"traces": {"settle": 0.2}, "shutdown_grace": 0.5, "inbox": {"when_full": "pause"}}
    config = validate_config(RULES | quick | {"listen": listen, "judge": own.judge}, "--listen")
    with tempfile.TemporaryDirectory(prefix="tcva-demo-") as folder:
        service = Service(config, store=SQLiteStore(Path(folder)))
        if service.live.access.locked:
            raise UserError(f"{listen} is not a loopback address, so it needs a token: set TCVA_TOKEN")
        running, started = asyncio.create_task(service.run()), asyncio.create_task(service.started.wait())
        try:
            await asyncio.wait([running, started], return_when=asyncio.FIRST_COMPLETED)
            if running.done() and (error := running.exception()):
                raise UserError(f"{str(error).removesuffix('; change `listen`')}; choose another with --listen")
            url = service.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
            narrator.say(
                "ready",
                Text.assemble("The console is at ", (url, "bold underline"), ", on a temporary store."),
                "Loading the judge. The first run downloads its models.",
                console=url,
            )
            try:
                await service.pool.get(service.live.policies.of(None, "").judge).judge.start()
            except JudgeError as error:
                raise UserError(str(error)) from None
            yield url
        finally:
            started.cancel()
            service.stop.set()
            await asyncio.wait([running])
