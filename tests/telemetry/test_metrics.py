from prometheus_client import generate_latest

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.records import Sample
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.judging.evaluator import unjudged
from sidecar.ledger.entries import Entry
from sidecar.telemetry.metrics import Metrics
from tcva.judges import make_judge


def test_idle_series_are_forgotten_a_few_at_a_time():
    metrics, policies = Metrics(), Policies(Config(judge="openai/unused"))
    result = unjudged(Sample(key="key", time=0), policies.of("any", "chat"), Outcome.SKIPPED, "no_answer")
    for tenant, seen in {"busy": 200, **{f"idle-{number}": 0 for number in range(20)}}.items():
        metrics.count_ending(Entry.of(result, Series(tenant, "chat")), result, seen)

    def shown_after(rounds):
        for _ in range(rounds):
            metrics.show_policies(policies, make_judge, idle_before=100)
        return generate_latest(metrics.registry).decode()

    assert "idle-19" in shown_after(1)
    assert "idle-" not in (shown := shown_after(20))
    assert 'tenant="busy"' in shown
