"""`tcva serve` under a stopped clock, and the traffic that the frozen stores hold."""

import json
import sys
from urllib.parse import urlencode

from tests.support.sidecar import Sidecar

MINUTE, DAY = 60, 86400
WRITTEN_AT = 1_800_014_400
"""2027-01-15 12:00 UTC."""
PREFIX = "frozen"
BUDGET_CALLS = 1000

EVIDENCE = "We open at 8 am. Write to help@example.com for a refund."
SOUND, INVENTED = "We open at 8 am.", "We open at 8 am. Parking is free."
MASKED = "Write to help@example.com for a refund."
VAGUE, REFUSAL = "We open early (partial).", "Sorry, I cannot say."
WAITING = [f"Room {number} is free." for number in range(101, 141)]
"""More than a replica leases at once, so some are leased and some wait."""
TRACED = "Returns take 30 days."

# The judge's version is fixed, because a new prompt rightly starts a new cache and new baselines.
_LAUNCHER = """
import sys, time_machine
from sidecar.cli import main
from tcva.judges.llm import LLMJudge
LLMJudge.version = property(lambda judge: "frozen", lambda judge, version: None)
with time_machine.travel(float(sys.argv.pop(1)), tick=False):
    main()
"""


class Replica(Sidecar):
    """Uses the SQLite file in `folder`, or `redis` where that is given."""

    def __init__(self, folder, now, llm, redis=None, environment=None):
        config = {
            "judge": llm.judge | {"max_concurrency": 1},
            "budget": {"calls": BUDGET_CALLS},
            "limits": {"tenants": 4},
            "shutdown_grace": 0.2,
        }
        if redis:
            config["redis"] = {"url": redis.url, "prefix": PREFIX}
        super().__init__(folder, config, environment)
        self.now, self.llm = now, llm

    def command(self):
        return [sys.executable, "-c", _LAUNCHER, self.now, "serve", "--config", self.config_path]

    def api(self, endpoint, body=None, **query):
        status, content = self.request(f"/api/{endpoint}?{urlencode(query)}", body)
        assert status == 200, content
        return json.loads(content)


def exchange(tenant, id, answer, time, **more):
    labels = {"tenant": tenant, "domain": "chat", "id": id, "time": time}
    return labels | {"question": "When?", "context": [EVIDENCE], "answer": answer} | more
