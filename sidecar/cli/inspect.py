import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.options import FILE, config_option, json_option, map_option, print_json, with_names
from sidecar.core.errors import UserError
from sidecar.core.records import Format, Sample

if TYPE_CHECKING:
    from sidecar.config import Config
    from sidecar.traces import TraceReader


@click.command("inspect")
@click.argument("files", nargs=-1, type=FILE)
@click.option("--logs", multiple=True, type=FILE, help="OTLP logs that belong to the traces in FILES.")
@click.option(
    "--topic", "topics", multiple=True, metavar="NAME[=FORMAT]", help="A topic to read. By default, the config's."
)
@click.option("--brokers", metavar="HOST:PORT,...", help="Kafka's address, in place of the config's.")
@click.option(
    "--limit", default=200, show_default=True, type=click.IntRange(1), help="The newest records of each topic."
)
@click.option(
    "--show", default=10, show_default=True, type=click.IntRange(0), help="Exchanges shown above the summary."
)
@map_option
@config_option
@json_option
def command(
    files: tuple[Path, ...],
    logs: tuple[Path, ...],
    topics: tuple[str, ...],
    brokers: str | None,
    limit: int,
    show: int,
    names: dict[str, list[str]],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Show what would be judged in FILES or, with none, in Kafka. Calls no judge, joins no group, moves no offset."""
    from rich.console import Console

    from sidecar.commands.inspection import Findings, sample_json, sample_view
    from sidecar.config import load_config
    from sidecar.config.policy import Policies
    from sidecar.sources.files.reader import read_files
    from sidecar.traces import TraceReader
    from sidecar.traces.masking import Masker

    if (files or logs) and (topics or brokers):
        raise click.UsageError("give files or topics, not both")
    config = with_names(load_config(config_path), names)
    policies = Policies(config)
    reader = TraceReader(policies, Masker(b"inspect") if config.mask else None, sample=False, survey=True)
    samples = read_files(files, logs, reader) if files or logs else _from_kafka(config, reader, topics, brokers, limit)
    console, findings = Console(stderr=as_json, highlight=False), Findings(policies, reader.survey)
    for sample in samples:
        findings.add(sample)
        if as_json:
            print_json(sample_json(sample, reader.survey))
        elif findings.total <= show:
            console.print(sample_view(sample))
    if not as_json and findings.total > show:
        console.print(f"{findings.total - show} more are not shown: use --show or --json.\n")
    if not as_json or not findings.total:
        console.print(*findings.views())
    for view in findings.mapping_views():
        console.print(view, soft_wrap=True)


def _from_kafka(
    config: "Config", reader: "TraceReader", topics: tuple[str, ...], brokers: str | None, limit: int
) -> Iterator[Sample]:
    from sidecar.config.kafka import KafkaConfig
    from sidecar.kafka.peek import peek
    from sidecar.sources.offline import gather

    kafka = config.kafka
    if brokers:
        kafka = (
            kafka.model_copy(update={"brokers": brokers.split(",")})
            if kafka
            else KafkaConfig(brokers=brokers.split(","))
        )
    if kafka is None:
        raise UserError("give files to inspect, or for Kafka give --brokers or a config with a kafka section")
    formats = {}
    for name, _, given in (topic.partition("=") for topic in topics or kafka.topics):
        format = given or kafka.topics.get(name)
        if format not in list(Format):
            raise UserError(f"say what the topic holds: --topic {name}=FORMAT, with one of {', '.join(Format)}")
        formats[name] = Format(format or "")
    return gather((reader.read([record]) for record in peek(kafka, formats, limit)), reader, time.time())
