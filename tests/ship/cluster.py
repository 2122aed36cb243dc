"""A real Kubernetes API server on loopback, and Helm. There is no node, so `pod.py` stands in for the kubelet."""

import json
import os
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request
from base64 import b64decode

import trustme

from tests.ship.files import CHART
from tests.support import installers
from tests.support.kafka import unique
from tests.support.services import Service, free_port, http_get, wait_for

_CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}
_KINDS = {"Deployment": "apps/v1", "StatefulSet": "apps/v1", **_CUSTOM_KINDS}


class Refused(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Returns what it printed. `values` go over those of any file."""
    extra = [] if values is None else ["--values", "-"]
    done = subprocess.run(
        [installers.helm(), *arguments, *extra],
        input=values if isinstance(values, str) else json.dumps(values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(installers.TOOLS / "kube-cache")},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


class Etcd(Service):
    def command(self):
        clients, peers = f"http://{self.address}", f"http://127.0.0.1:{free_port()}"
        return [
            *(installers.etcd(), "--data-dir=data", f"--initial-cluster=default={peers}"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        ]

    def answers(self):
        return http_get(f"http://{self.address}/health")


class Cluster(Service):
    def __init__(self, folder, etcd):
        super().__init__(folder)
        self._etcd, self._token, authority = etcd, secrets.token_hex(), trustme.CA()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,1,system:masters\n")
        server = {"server": f"https://{self.address}", "certificate-authority": "ca.pem"}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.folder / "ca.pem"))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)

    def command(self):
        return [
            *(installers.kube_apiserver(), f"--etcd-servers=http://{self._etcd.address}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}"),
            *("--tls-cert-file=server.pem", "--tls-private-key-file=server.pem", "--token-auth-file=tokens.csv"),
            *("--service-account-key-file=server.pem", "--service-account-signing-key-file=server.pem"),
            *(f"--service-account-issuer=https://{self.address}", "--service-cluster-ip-range=10.96.0.0/24"),
            *("--endpoint-reconciler-type=none", "--authorization-mode=RBAC"),
        ]

    def answers(self):
        try:
            return self._call("/readyz") == b"ok"
        except Refused:
            return False

    def define_custom_kinds(self):
        """The operators' kinds by name only: their fields are not checked."""
        anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for kind, api in _CUSTOM_KINDS.items():
            (group, version), plural = api.split("/"), f"{kind.lower()}s"
            versions = [{"name": version, "served": True, "storage": True, "schema": anything}]
            names = {"kind": kind, "plural": plural}
            spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
            definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
            self._call("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        wait_for(lambda: all(f'"{api}"'.encode() in self._call("/apis") for api in _CUSTOM_KINDS.values()), "the kinds")

    def namespace(self):
        """A new one, in which the restricted Pod Security profile is enforced."""
        name = unique("test").replace("_", "-")
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self._call("/api/v1/namespaces", {"metadata": metadata})
        namespace = Namespace(self, name)
        namespace.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
        return namespace

    def _call(self, path, body=None):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"https://{self.address}{path}", body and json.dumps(body).encode(), headers)
        try:
            with self._opener.open(request, timeout=60) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            raise Refused(error.read().decode()) from None


class Namespace:
    def __init__(self, cluster, name):
        self._cluster, self.name = cluster, name

    def helm(self, *arguments, values=None):
        return helm("--namespace", self.name, *arguments, values=values, kubeconfig=self._cluster.folder / "kubeconfig")

    def release(self, action, file, values=None):
        """`action` is install or upgrade."""
        # Given no values, an upgrade would keep those of the last one.
        afresh = ["--reset-values"] if action == "upgrade" else []
        return self.helm(action, "tcva", CHART, "--values", file, *afresh, values=values)

    def get(self, kind, name):
        return json.loads(self._cluster._call(f"{self._path(kind)}/{name}"))

    def all(self, kind):
        return json.loads(self._cluster._call(self._path(kind)))["items"]

    def create(self, manifest):
        return json.loads(self._cluster._call(f"{self._path(manifest['kind'])}?fieldValidation=Strict", manifest))

    def create_secret(self, name, **content):
        self.create({"kind": "Secret", "metadata": {"name": name}, "stringData": content})

    def secret(self, name):
        return {key: b64decode(value).decode() for key, value in self.get("Secret", name)["data"].items()}

    def admit_pod(self, workload):
        """Creates the pod that the workload's controller would, which is where Pod Security is enforced."""
        template = workload["spec"]["template"]
        claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
        claimed = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        spec = template["spec"] | {"volumes": template["spec"].get("volumes", []) + claimed}
        return self.create({"kind": "Pod", "metadata": template["metadata"] | {"generateName": "pod-"}, "spec": spec})

    def _path(self, kind):
        api = f"/apis/{_KINDS[kind]}" if kind in _KINDS else "/api/v1"
        return f"{api}/namespaces/{self.name}/{kind.lower()}s"
