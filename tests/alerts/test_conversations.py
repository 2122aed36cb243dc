from sidecar.alerts.conversations import RecentFlaws
from sidecar.ledger.entries import Entry
from tests.support.traffic import INVENTED, START


def test_a_flood_of_flawed_conversations_pushes_the_oldest_out(monkeypatch):
    monkeypatch.setattr("sidecar.alerts.conversations.MOST_REMEMBERED", 25)
    flaws, stored = RecentFlaws(), {}

    def repeats(minute, conversations):
        now = START + 60 * minute
        entries = [Entry(now, "acme", "chat", {"faithfulness": INVENTED}, conversation=each) for each in conversations]
        marked = flaws.mark(entries, now)
        stored.update(flaws.writes(now))
        return [entry.repeat for entry in marked]

    for minute in range(4):
        assert not any(repeats(minute, range(10 * minute + 1, 10 * minute + 11)))
    assert [content is not None for content in stored.values()] == [False, False, True, True]
    assert repeats(4, [1, 20, 21, 40]) == [False, False, True, True]
