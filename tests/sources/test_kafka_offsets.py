from hypothesis import given
from hypothesis import strategies as st

from sidecar.sources.kafka.offsets import Checkpoints

PLACE, DELAY = ("topic", 0), 3


@given(st.lists(st.sampled_from(["write", "wait", "crash", "commit", "rebalance"]), max_size=80))
def test_no_commit_passes_a_record_that_a_crash_can_take(steps):
    """The store keeps a write through a crash only once it is DELAY old."""
    checkpoints, now, committed = Checkpoints(DELAY), 0, 0
    log = []
    checkpoints.assign({PLACE: 0})

    def write(record):
        log.append((now, record))
        if checkpoints.follows(len(log)):
            return True
        checkpoints.forget()
        checkpoints.assign({PLACE: committed})
        return False

    for step in steps:
        if step == "write" and write(checkpoints.written[PLACE]):
            checkpoints.written[PLACE] += 1
        elif step == "wait":
            now += 2
        elif step == "crash":
            log = [(time, record) for time, record in log if time + DELAY <= now]
        elif step == "rebalance":
            checkpoints.assign({PLACE: committed})
        elif step == "commit":
            checkpoints.mark(now)
            if (committable := checkpoints.committable(now)) and write(None):
                checkpoints.note_commit(committable)
                committed = committable[PLACE]
        assert set(range(committed)) <= {record for _, record in log}


def test_an_offset_ripens_after_the_delay():
    checkpoints = Checkpoints(DELAY)
    checkpoints.assign({PLACE: 0})
    for now in range(3):
        checkpoints.written[PLACE] += 10
        checkpoints.mark(now)
    assert [checkpoints.committable(now) for now in (2, 3, 9)] == [{}, {PLACE: 10}, {PLACE: 30}]
    checkpoints.note_commit({PLACE: 30})
    assert checkpoints.settled and not checkpoints.committable(10)
