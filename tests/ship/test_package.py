"""The package in fresh environments outside the checkout: `make check-package` and `make check-versions`."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.ship.files import ROOT
from tests.support.installers import conda, run
from tests.support.services import free_port

pytestmark = [pytest.mark.package, pytest.mark.timeout(3600)]

UV = os.environ.get("UV", "uv")
OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.14"
# Every dependency is used by one of these. The rest of the suite tests the deployment files or takes minutes.
SUITE = [
    *("library", "judges", "local", "config", "store", "ledger", "telemetry", "traces", "sinks", "judging", "pipeline"),
    *("http", "sources/test_files.py", "console/test_api.py", "app", "commands/test_eval.py", "e2e/test_main_job.py"),
]


def environment(folder, python=sys.executable):
    run(UV, "venv", "--python", python, folder / "venv")
    return folder / "venv/bin/python"


def installed(python):
    listed = json.loads(subprocess.check_output([UV, "pip", "list", "--python", python, "--format", "json"]))
    return {canonicalize_name(each["name"]): Version(each["version"]) for each in listed}


def use_as_a_newcomer(python, folder):
    def tcva(*arguments):
        done = subprocess.run(
            [python.with_name("tcva"), *arguments, "--json"], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    assert "torch" not in installed(python)
    assert run(python, "-c", "import sidecar; print(sidecar.__file__)", cwd=folder).startswith(str(folder))
    rows = [{"context": ["We open at 9."], "answer": answer} for answer in ("We open at 9.", "We open at 7.")]
    (folder / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    true, false = (result["criteria"]["faithfulness"]["score"] for result in tcva("eval", "answers.jsonl"))
    assert true > 0.8 > 0.4 > false
    assert "HallucinationSpike" in json.dumps(tcva("demo", "--once", "--listen", f"127.0.0.1:{free_port()}"))


def run_suite(python):
    run(UV, "pip", "install", "--python", python, "--group", "dev", cwd=ROOT)
    tests = [f"tests/{part}" for part in SUITE]
    print(
        run(
            python, "-m", "pytest", "-q", "--tb=line", "--disable-warnings", "-p", "no:cacheprovider", *tests, cwd=ROOT
        ).splitlines()[-1]
    )


def test_a_wheel(tmp_path):
    run(UV, "build", "--out-dir", tmp_path, ROOT)
    (wheel,), python = tmp_path.glob("*.whl"), environment(tmp_path)
    run(UV, "pip", "install", "--python", python, wheel)
    tracked = run("git", "ls-files", "tcva", "sidecar", cwd=ROOT).splitlines()
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert [name for name in tracked if not (packages / name).exists()] == []
    use_as_a_newcomer(python, tmp_path)


def test_a_git_url(tmp_path):
    """With pip, and so of the last commit."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    use_as_a_newcomer(python, tmp_path)


def test_the_images_install_step(tmp_path):
    """Runs the Dockerfile's last `uv sync` on the files that it copies, since no image can be built in a test."""
    lines = (ROOT / "deploy/Dockerfile").read_text().splitlines()
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    (source := tmp_path / "source").mkdir()
    for name in (
        name for line in lines if line.startswith("COPY") and "--from" not in line for name in line.split()[1:-1]
    ):
        assert f"!{name}" in allowed
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    step = [line for line in lines if line.startswith("RUN uv sync")][-1].split()[2:]
    run(UV, *step, cwd=source, env={"UV_PROJECT_ENVIRONMENT": str(tmp_path / "venv"), "UV_PYTHON": sys.executable})
    shutil.rmtree(source)
    assert "pytest" not in installed(tmp_path / "venv/bin/python")
    use_as_a_newcomer(tmp_path / "venv/bin/python", tmp_path)


def test_the_lowest_versions_on_the_oldest_python(tmp_path):
    python = environment(tmp_path, conda("python", f"python={OLDEST_PYTHON}"))
    run(UV, "pip", "install", "--python", python, "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", ROOT)
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    floors = {
        canonicalize_name(each.name): next(Version(bound.version) for bound in each.specifier if bound.operator == ">=")
        for each in declared
    }
    assert {name: found for name, found in installed(python).items() if name in floors} == floors
    run_suite(python)
    assert floors.items() <= installed(python).items(), "the test tools raised a version"


def test_the_newest_versions_on_the_newest_python(tmp_path):
    python = environment(tmp_path, conda("python", f"python={NEWEST_PYTHON}"))
    run(UV, "pip", "install", "--python", python, ROOT)
    run_suite(python)
