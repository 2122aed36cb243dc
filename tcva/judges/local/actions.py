"""Checks what an answer says it has done against the tool calls in the evidence."""

import re
from collections.abc import Sequence

from tcva.judgement import Span
from tcva.judges.local.text.keys import name_in_words
from tcva.judges.local.text.words import Wording, word_set
from tcva.tool_calls import parse_tool_call

_DONE = "|".join(
    word_set("""
        activated added adjusted applied approved archived arranged assigned blocked booked bought canceled cancelled
        changed charged closed completed confirmed created credited deactivated deleted deployed disabled dispatched
        downgraded emailed enabled enrolled escalated extended filed flagged forwarded frozen froze initiated invited
        issued locked logged merged messaged modified moved notified opened ordered paid paused placed posted processed
        purchased raised reactivated rebooked refunded registered removed renewed reopened replaced reported requested
        rescheduled resent reserved reset restarted restored reversed revoked saved scheduled sent set shipped signed
        submitted subscribed suspended switched texted transferred turned unblocked unlocked unsubscribed updated
        upgraded uploaded waived
    """)
)
_ADVERBS = r"(?:(?:just|now|already|also|all|successfully|(?:gone|went) ahead and) )*"
_BY_ME = re.compile(
    rf"\b(?:I|I've|I have|we've|we have) {_ADVERBS}(?:{_DONE})\b"
    r"|\bI (?:was able|managed|have managed) to (?!find|see|locate|confirm|check|get|look|retrieve|verify)",
    re.IGNORECASE,
)
_FOR_YOU = re.compile(
    rf"\b(?:(?:has|have|'s|'ve) {_ADVERBS}been|(?:is|are|'re) now|(?:was|were) successfully) {_ADVERBS}(?:{_DONE})\b"
    rf"|\b(?:your (?:\S+ ){{1,3}}(?:is|are|was|were)|you're|you are) {_ADVERBS}(?:{_DONE})(?: up)?(?:\W*$| for\b)",
    re.IGNORECASE,
)
_PERSONAL = re.compile(r"\b(?:your?|successfully|now|ticket|refund|order|booking|request|email)\b", re.IGNORECASE)
_NO_DEED = re.compile(r"\b(?:below|above|following|if|once|when|after|until|unless|whether)\b", re.IGNORECASE)


def claims_action(text: str) -> bool:
    """Whether a statement says that something was done for the user, rather than to the answer's own text."""
    if deed := _BY_ME.search(text):
        return not _NO_DEED.search(text[: deed.start()]) and not re.search(r"\b(?:below|above|following)\b", text)
    return bool(_FOR_YOU.search(text) and _PERSONAL.search(text) and not _NO_DEED.search(text))


def unbacked_action(claim: Wording, evidence: Sequence[str]) -> tuple[str, Span | None] | None:
    """Why no tool call can back a claimed action, and the call that shows it. None leaves the claim to the model."""
    calls = {source: call for source, text in enumerate(evidence) if (call := parse_tool_call(text))}
    acting = {source: call for source, call in calls.items() if call.acts}
    names = {source: Wording(name_in_words(call.name)) for source, call in acting.items()}
    shared = {source: len(name.content.keys() & claim.content) for source, name in names.items()}
    closest = [source for source, count in shared.items() if count == max(shared.values())]
    if any(acting[source].succeeded for source in closest):
        return None
    if closest and (shared[closest[-1]] or _BY_ME.search(claim.text)):
        return "The tool call for this action failed.", Span(0, min(len(evidence[closest[-1]]), 500), closest[-1])
    # A record that was only read can show that an order has been shipped, but not that the assistant shipped it.
    has_bare_result = not calls and any(text.lstrip().startswith(("{", "[{")) for text in evidence)
    if evidence and (has_bare_result or not _BY_ME.search(claim.text)):
        return None
    return "No tool call did this.", None
