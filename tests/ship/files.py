"""The repository's files, as the tests of what ships read them."""

from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
CHART, DEPLOY = ROOT / "helm", ROOT / "deploy"


def documents(source):
    """The YAML documents in a text or a file."""
    return [each for each in YAML(typ="safe", pure=True).load_all(source) if each is not None]


def document(source):
    (only,) = documents(source) or [{}]
    return only
