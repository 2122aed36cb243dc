from pathlib import Path

import click

from sidecar.cli.options import config_option, json_option, print_json


@click.command("demo")
@config_option
@json_option
def command(config_path: Path | None, as_json: bool) -> None:
    """Run the service on sample traffic and print live scores, until Ctrl-C."""
    import asyncio
    import random
    import tempfile
    import time

    import msgspec
    from rich.live import Live

    from sidecar import process
    from sidecar.cli.summary import Summary
    from sidecar.config import Config, load_config
    from sidecar.demo.traffic import DOMAINS, exchange
    from sidecar.loops import repeat
    from sidecar.records import Format, Record
    from sidecar.results import Result
    from sidecar.service import Service
    from sidecar.store.sqlite import SQLiteStore

    own, summary, rng = load_config(config_path), Summary(), random.Random(0)
    config = Config.model_validate({"listen": own.listen, "judge": own.judge, "domains": DOMAINS})

    class Printer:
        def publish(self, result: Result) -> None:
            print_json(result.to_json()) if as_json else summary.add(result)

        def close(self) -> None:
            pass

    async def run(folder: Path) -> None:
        service = Service(config, store=SQLiteStore(folder), sinks=[Printer()])

        async def send() -> float:
            if service.started.is_set():
                record = Record(msgspec.json.encode(exchange(rng)), Format.JSON, time.time())
                await service.intake().write(service.intake().read([record]))
                if not as_json:
                    live.update(summary, refresh=True)
            return 0.2

        await asyncio.gather(process.serve(service), repeat(send, service.stop))

    with tempfile.TemporaryDirectory() as folder, Live(auto_refresh=False) as live:
        process.run(run(Path(folder)))
