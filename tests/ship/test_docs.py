"""The manual's examples are real.

A YAML block is sidecar config, unless its first line is a comment that names another file. A page's Python blocks run
in order in an empty folder; `<!-- not run: why -->` before one has it only compiled.
"""

import os
import re
import subprocess
import sys
from urllib.parse import unquote

import click
import pytest
from jsonschema import Draft202012Validator

from scripts.generate.metrics_reference import metrics_by_part
from sidecar.cli import main
from sidecar.config.loading import parse_config
from sidecar.config.schema import config_schema
from tests.ship.cluster import helm
from tests.ship.files import CHART, ROOT, document, documents
from tests.ship.manual import PAGES, Page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
YAML_BLOCKS = [block for page in PAGES for block in page.blocks("yaml", "yml")]


@pytest.mark.parametrize("block", YAML_BLOCKS, ids=lambda block: block.place)
def test_yaml(block):
    named = re.match(r"#.*?([\w.-]+\.ya?ml)\b", block.text)
    if not named or named[1] == "tcva.yaml":
        parse_config(block.text.encode(), block.place)
        Draft202012Validator(config_schema()).validate(document(block.text))
    elif named[1] == "values.yaml":
        rendered = documents(helm("template", "tcva", CHART, values=block.text))
        (config,) = [each["data"]["tcva.yaml"] for each in rendered if "tcva.yaml" in each.get("data", {})]
        parse_config(config.encode(), block.place)
    else:
        assert documents(block.text)


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks("python")], ids=lambda page: page.name)
def test_python(page, tmp_path):
    for block in page.blocks("python"):
        compile(block.text, block.place, "exec")
    program = "\n".join(block.text for block in page.blocks("python") if block.runs)
    # An example must never spend the developer's money.
    keyless = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=keyless, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@each_page
def test_links(page):
    def resolves(link):
        name, _, anchor = unquote(link).partition("#")
        target = (page.path.parent / name).resolve() if name else page.path
        return target.exists() and (not anchor or anchor in Page(target).anchors())

    assert [link for link in page.links() if not resolves(link)] == []


@each_page
def test_commands(page):
    context, makefile, unknown = click.Context(main), (ROOT / "Makefile").read_text(), []
    for line in page.command_lines():
        for name, rest in re.findall(r"(?:^|[$|;&(] *|-- |bin/|run |=\S+ )tcva +([a-z]+)([^|;&)]*)", line):
            command = main.get_command(context, name)
            known = (
                [word for each in command.get_params(context) for word in each.opts + each.secondary_opts]
                if command
                else []
            )
            if not command or set(re.findall(r"(?<!\S)--[\w-]+", rest)) - set(known):
                unknown.append(line)
        unknown += [line for target in re.findall(r"^make +([a-z][\w-]*)", line) if f"\n{target}:" not in makefile]
    assert unknown == []


@each_page
def test_metric_names(page):
    known = {metric.name for part in metrics_by_part().values() for metric in part}
    named = set(re.findall(r"\btcva_(?!sidecar)\w*[a-z]\b(?![{*])|\btcva_\w+[a-z](?=\{)", page.path.read_text()))
    assert {re.sub("_(sum|count|bucket)$", "", name) for name in named} <= known
