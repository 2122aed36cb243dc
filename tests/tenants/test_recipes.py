"""Runs the shell examples of the pages on tenants and feedback, in order, against one service."""

import asyncio
import csv
import json
import os
import sys
from pathlib import Path

from tests.ship.files import ROOT
from tests.ship.manual import Page
from tests.tenants.client import Client


async def test_the_recipes_work_as_written(serve, tmp_path):
    running = await serve()
    api, printed = Client(running), []
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in ("feedback.md", "tenants.md"):
        for block in Page(ROOT / "docs" / name).blocks("sh"):
            script = block.text.replace("http://127.0.0.1:8642", running.service.url)
            environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
            shell = await asyncio.create_subprocess_shell(script, stdout=-1, cwd=tmp_path, env=environment)
            output, _ = await shell.communicate()
            assert shell.returncode == 0, block.place
            printed.append(output and json.loads(output))
            await api.settled()

    _, found, thumb, fixes, _, settings, *_ = printed
    assert (found["exchanges"][0]["id"], thumb["matched"], fixes["failures"]) == ("msg-41", 1, 0)
    assert settings["domains"]["chat"]["temperature"] == {
        "value": 0.7,
        "source": "store",
        "key": "domains.chat.temperature",
    }
    assert "at temperature 0.7" in (tmp_path / "acme.html").read_text()
    rows = csv.DictReader((tmp_path / "acme.csv").read_text("utf-8-sig").splitlines())
    assert {row["measure"]: row["value"] for row in rows}["thumbed_down"] == "1.0"
