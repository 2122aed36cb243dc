"""The chart's values schema. It holds the config's, so that `helm upgrade` refuses what a reload would."""

import json
from typing import Any

from sidecar.config.schema import config_schema

Schema = dict[str, Any]

TEXT, SWITCH = {"type": "string"}, {"type": "boolean"}
NAME = TEXT | {"minLength": 1}
COUNT = {"type": "integer", "minimum": 1}
SIZE = TEXT | {"pattern": r"^\d+(\.\d+)?([KMGT]i|[kMGT])?$"}
LABELS = {"type": "object", "additionalProperties": TEXT}
NAMES = {"type": "array", "items": NAME, "uniqueItems": True}
# What Kubernetes defines, its API server checks.
NATIVE = {"type": "object"}
NATIVE_LIST = {"type": "array", "items": NATIVE}


def _keys(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _optional(**properties: Schema) -> Schema:
    return _keys(enabled=SWITCH, **properties)


def values_schema() -> Schema:
    # Draft 7, which every Helm reads, has another name for $defs.
    config = json.loads(json.dumps(config_schema()).replace("$defs", "definitions"))
    del config["$schema"]
    definitions = config.pop("definitions")
    values = _keys(
        image=_keys(
            repository=NAME,
            tag=TEXT,
            digest=TEXT | {"pattern": "^(sha256:[0-9a-f]{64})?$"},
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
        ),
        imagePullSecrets=NATIVE_LIST,
        replicaCount=COUNT | {"minimum": 0},
        config=config,
        domainOrder=NAMES,
        token=_keys(existingSecret=TEXT, key=NAME),
        env=NATIVE_LIST,
        envFrom=NATIVE_LIST,
        secretMounts=NAMES,
        extraVolumes=NATIVE_LIST,
        extraVolumeMounts=NATIVE_LIST,
        resources=NATIVE,
        persistence=_optional(existingClaim=TEXT, storageClass=TEXT, size=SIZE),
        modelCache=_keys(existingClaim=TEXT),
        trialRedis=_optional(
            image=NAME,
            existingSecret=TEXT,
            maxmemory=TEXT | {"pattern": r"^\d+[kmg]b?$"},
            resources=NATIVE,
            storageClass=TEXT,
            size=SIZE,
        ),
        service=_keys(
            type={"enum": ["ClusterIP", "NodePort", "LoadBalancer"]},
            port=COUNT | {"maximum": 65535},
            annotations=LABELS,
        ),
        ingress=_optional(host=TEXT, className=TEXT, annotations=LABELS, tlsSecret=TEXT, traces=SWITCH),
        networkPolicy=_optional(egress=NATIVE_LIST, **{"from": NATIVE_LIST}),
        serviceMonitor=_optional(interval=TEXT | {"pattern": r"^\d+[sm]$"}, labels=LABELS),
        prometheusRule=_optional(labels=LABELS, docsUrl=TEXT | {"pattern": r"^(https?://[^\s#]+)?$"}),
        dashboard=_optional(labels=LABELS, annotations=LABELS),
        keda=_optional(
            minReplicas=COUNT,
            maxReplicas=COUNT,
            lagThreshold=COUNT,
            authenticationRef=TEXT,
            prometheusUrl=TEXT,
            inboxThreshold=COUNT,
        ),
        podDisruptionBudget=_optional(maxUnavailable={"type": ["integer", "string"], "pattern": r"^\d+%$"}),
        serviceAccount=_keys(create=SWITCH, name=TEXT, annotations=LABELS),
        podSecurityContext=NATIVE,
        securityContext=NATIVE,
        fullnameOverride=TEXT,
        podAnnotations=LABELS,
        podLabels=LABELS,
        nodeSelector=LABELS,
        tolerations=NATIVE_LIST,
        affinity=NATIVE,
        topologySpreadConstraints=NATIVE_LIST,
        priorityClassName=TEXT,
        # A parent chart passes these two.
        enabled=SWITCH,
        **{"global": NATIVE},
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "definitions": definitions}
