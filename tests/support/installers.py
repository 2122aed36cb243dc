"""Installs the programs that tests need into the user's cache folder, or TCVA_TOOLS_DIR.

Each function returns at once when its work is already done, and raises InstallError with the remedy when it cannot.
"""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

TOOLS = Path(os.environ.get("TCVA_TOOLS_DIR") or platformdirs.user_cache_path("tcva-test-tools"))
KAFKA_POM = Path(__file__).with_name("kafka-pom.xml")


class InstallError(RuntimeError):
    pass


def run(*command, cwd=None, env=None):
    """Runs a step of an installation, and returns what it printed."""
    command = [str(word) for word in command]
    try:
        done = subprocess.run(
            command, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    except OSError as error:
        raise InstallError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise InstallError(f"`{' '.join(command)}` failed:\n{done.stdout[-3000:]}")
    return done.stdout


def install_once(name, fill, recipe=""):
    """The folder that `fill(folder)` has filled. A changed recipe gets a new folder. Safe across processes."""
    folder = TOOLS / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    finished = folder / ".finished"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing {name} into {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            finished.touch()
    return folder


def conda(program, *packages):
    """The path of a program from conda-forge's packages: `conda("helm", "kubernetes-helm")`, or `conda("etcd")`."""
    packages = packages or (program,)

    def fill(folder):
        # In a thread of its own: the caller may be inside an event loop.
        with ThreadPoolExecutor() as pool:
            error = pool.submit(asyncio.run, _conda_install(folder, packages)).exception()
        if error:
            raise InstallError(f"cannot install {', '.join(packages)} from conda-forge: {error}")

    return install_once(re.match(r"[\w.-]+", packages[0])[0], fill, " ".join(packages)) / "bin" / program


async def _conda_install(folder, packages):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


def debian(program, package):
    """The path of a program from a Debian package that needs no other, unpacked without root.

    The program looks for its shared files under its working folder, in `usr/share`.
    """

    def fill(folder):
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-q", "-o", f"Dir::State::lists={folder}/lists", "-o", f"Dir::Cache={folder}/lists"]
        run(*apt, "update")
        run(*apt, "download", package, cwd=folder)
        run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
        shutil.rmtree(folder / "lists")
        # Debian compiles this path in, and no flag moves it. A relative one of the same length can stand in its place.
        for binary in (folder / "usr/bin").iterdir():
            binary.write_bytes(binary.read_bytes().replace(b"/usr/share/prometheus/", b"usr/share//prometheus/"))

    try:
        return install_once(package, fill, "relative") / "usr/bin" / program
    except InstallError as error:
        raise InstallError(f"put {program} on PATH; Debian's {package} package is not to be had: {error}") from None


def on_path(*names):
    return next((Path(found) for name in names if (found := shutil.which(name))), None)


def java():
    found = on_path("java")
    version = found and subprocess.run([found, "-version"], capture_output=True, text=True).stderr
    major = re.search(r'version "(\d+)', version or "")
    return found if major and int(major[1]) >= 17 else conda("java", "openjdk=21")


def kafka_jars():
    """The folder with Apache Kafka's jars, from Maven Central."""

    def fill(folder):
        maven = on_path("mvn") or conda("mvn", "maven", "openjdk=21")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        home = {"JAVA_HOME": re.search(r"java\.home = (.*)", run(java(), "-XshowSettings:properties", "-version"))[1]}
        run(maven, "-B", "-q", "-f", shutil.copy(KAFKA_POM, folder), goal, f"-DoutputDirectory={folder}", env=home)

    return install_once("kafka", fill, KAFKA_POM.read_text())


def redis_server():
    # Never from PATH: the tests need a build with TLS.
    return conda("redis-server", "redis-server>=7.2")


def valkey_server():
    return conda("valkey-server")


def prometheus(program="prometheus"):
    if found := on_path(program):
        return found
    if not on_path("apt-get"):
        return conda(program, "prometheus")
    bundled = debian(program, "prometheus")
    # Since Debian 13 promtool is a package of its own.
    return bundled if bundled.exists() else debian(program, program)


def promtool():
    return prometheus("promtool")


def alertmanager():
    name = "prometheus-alertmanager"
    return on_path("alertmanager", name) or debian(name, name)


def chromium():
    on_mac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    names = ("chromium", "chromium-browser", "google-chrome", on_mac)
    if not on_path(*names):
        # It needs too many system libraries to be unpacked into a folder.
        if os.geteuid() != 0 or not on_path("apt-get"):
            raise InstallError("the browser tests need Chromium or Chrome on PATH: `sudo apt-get install chromium`")
        print("Installing Chromium", flush=True)
        apt = ["apt-get", "-q", "-y", "-o", "DPkg::Lock::Timeout=300"]
        run(*apt, "update")
        run(*apt, "install", "--no-install-recommends", "chromium", env={"DEBIAN_FRONTEND": "noninteractive"})
    return on_path(*names)


def helm():
    return conda("helm", "kubernetes-helm")


def etcd():
    return conda("etcd")


def kube_apiserver():
    return conda("kube-apiserver", "kubernetes-server")


def docker_compose():
    return conda("docker-compose")


def main():
    """Installs ahead of the tests, so that a slow download runs into no test's time limit."""
    with ThreadPoolExecutor() as pool:
        installers = (kafka_jars, redis_server, valkey_server, promtool, alertmanager, chromium)
        installers += (helm, etcd, kube_apiserver, docker_compose)
        failures = [error for done in [pool.submit(each) for each in installers] if (error := done.exception())]
    sys.exit("\n".join(map(str, failures)) or None)


if __name__ == "__main__":
    main()
