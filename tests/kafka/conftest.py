import pytest

from tests.kafka.harness import Replica


@pytest.fixture
def replica():
    """`replica(config, inbox)` runs a source until the test ends."""
    replicas = []

    def start(*arguments, **options):
        replicas.append(Replica(*arguments, **options))
        return replicas[-1]

    yield start
    for each in replicas:
        each.ask_to_stop()
    for each in replicas:
        each.stop()
