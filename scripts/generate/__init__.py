"""The files that `make docs` writes from the code. A test fails while one is stale."""

import json
from pathlib import Path

from scripts.generate.config_reference import config_reference
from scripts.generate.dashboard import dashboard
from scripts.generate.metrics_reference import metrics_reference
from scripts.generate.values_schema import values_schema
from sidecar.config.schema import config_schema

ROOT = Path(__file__).parents[2]
MARK = "<!-- `make docs` writes the rest of this page from the code. -->\n"


def generated_files() -> dict[Path, str]:
    pages = {"docs/configuration.md": config_reference(), "docs/metrics.md": metrics_reference()}
    documents = {
        "docs/config.schema.json": config_schema(),
        "helm/values.schema.json": values_schema(),
        "deploy/grafana/dashboard.json": dashboard(),
    }
    return {ROOT / name: _after_mark(ROOT / name, text) for name, text in pages.items()} | {
        ROOT / name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()
    }


def _after_mark(page: Path, text: str) -> str:
    return f"{page.read_text().partition(MARK)[0]}{MARK}\n{text}"
