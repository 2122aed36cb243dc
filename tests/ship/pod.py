"""Runs a pod's container as a local process, with the arguments, environment and volumes that the cluster holds."""

import json
import os
import re
import sys

from tests.ship.files import document
from tests.support import installers
from tests.support.services import Redis, Service
from tests.support.sidecar import Sidecar


def container_environment(namespace, container):
    found = {}
    for source in container.get("envFrom", []):
        found |= namespace.secret(source["secretRef"]["name"])
    for variable in container.get("env", []):
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        found[variable["name"]] = namespace.secret(secret["name"])[secret["key"]] if secret else variable["value"]
    return found


class SidecarPod(Sidecar):
    """Mount paths move into the folder and `listen` to loopback. `adapt(config)` points the rest at local servers."""

    def __init__(self, folder, namespace, pod, adapt):
        Service.__init__(self, folder)
        self.url = f"http://{self.address}"
        self._namespace, self._adapt = namespace, adapt
        spec = pod["spec"]
        (self.container,) = [
            each for each in spec["containers"] + spec.get("initContainers", []) if each["name"] == "tcva"
        ]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        self._mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in self.container["volumeMounts"]}
        self.variables = container_environment(namespace, self.container)
        self.sync_volumes()

    def sync_volumes(self):
        # The config comes last, since `adapt` may read the files that it names.
        for path, volume in sorted(self._mounts.items(), key=lambda mount: "configMap" in mount[1]):
            (folder := self.folder / path.lstrip("/")).mkdir(parents=True, exist_ok=True)
            files = {}
            if secret := volume.get("secret"):
                content = self._namespace.secret(secret["secretName"])
                files = {item["path"]: content[item["key"]] for item in secret.get("items", [])} or content
            if "configMap" in volume:
                text = self._namespace.get("ConfigMap", volume["configMap"]["name"])["data"]["tcva.yaml"]
                config = document(self._moved(text))
                assert config["listen"] == f"0.0.0.0:{self.container['ports'][0]['containerPort']}"
                self.config = self._adapt(config | {"listen": self.address})
                files = {"tcva.yaml": json.dumps(self.config)}
            for name, content in files.items():
                (folder / "draft").write_text(content)
                (folder / "draft").replace(folder / name)

    def command(self):
        return [sys.executable, "-m", "sidecar", *map(self._moved, self.container["args"])]

    def environment(self):
        return os.environ | {name: self._moved(value) for name, value in self.variables.items()}

    def _moved(self, text):
        paths = "|".join(map(re.escape, self._mounts))
        return re.sub(rf"(?<![\w/])({paths})(?![\w-])", lambda found: f"{self.folder}{found[0]}", text)


class RedisPod(Redis):
    def __init__(self, folder, namespace, pod):
        super().__init__(folder)
        (self._container,) = pod["spec"]["containers"]
        self.variables = container_environment(namespace, self._container)

    def command(self):
        words = [
            re.sub(r"\$\((\w+)\)", lambda found: self.variables[found[1]], word) for word in self._container["args"]
        ]
        words = [self.folder if word == self._container["volumeMounts"][0]["mountPath"] else word for word in words]
        return [installers.redis_server(), *words, "--bind", "127.0.0.1", "--port", self.port]
