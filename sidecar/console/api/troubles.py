"""What is wrong with the sidecar itself. Every page shows it."""

from collections import Counter
from typing import Any

from sidecar.console.request import ApiRequest
from sidecar.telemetry.troubles import Trouble, read_troubles

_EFFECTS = {
    "judge": "A judge is not answering, so new answers may wait unjudged",
    "kafka": "Kafka is not being read, so new answers may be missing",
    "store": "The store takes no new work, so new answers are missing",
    "projection": "Alerts or totals are not being updated",
    "config": "The config file was rejected, and the old one stays in force",
    "restart": "A change of the config waits for a restart",
}
_OPERATORS_ONLY = ("config", "restart")


async def troubles(request: ApiRequest) -> dict[str, Any]:
    found = Counter(await read_troubles(request.store, request.now))
    if request.caller.tenant is not None:
        # A tenant learns that its figures may be stale, and nothing of the config, which can name others.
        found = Counter({Trouble(each.kind, "") for each in found if each.kind not in _OPERATORS_ONLY})
    return {
        "troubles": [
            {"kind": each.kind, "effect": _EFFECTS[each.kind], "detail": each.detail or None, "replicas": found[each]}
            for each in sorted(found, key=lambda each: (list(_EFFECTS).index(each.kind), each.detail))
        ]
    }
