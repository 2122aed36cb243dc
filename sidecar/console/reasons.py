"""What each reason for a missing score means, and what to change."""

from sidecar.traces.skips import REMEDIES, UNSCORED_REMEDIES
from tcva.judgement import Unscored

EXPLANATIONS: dict[str, str] = {
    **REMEDIES,
    **UNSCORED_REMEDIES,
    Unscored.REFUSAL: "The model declined to answer. RefusalSpike watches these.",
    Unscored.NO_CLAIMS: "The answer states nothing that could be checked, as in a greeting.",
    Unscored.UNSUPPORTED_LANGUAGE: "The local judge does not read this language. An LLM judge does.",
    Unscored.UNSUPPORTED_CRITERION: "The local judge cannot grade this criterion. An LLM judge can.",
    Unscored.TOO_LONG: "The exchange does not fit the judge's context window.",
    "budget": "Left out at random to keep within the daily budget. Rates allow for it. Raise budget for tighter ones.",
    "overload": "Left out at random because traffic outran the judge for minutes. Rates allow for it. Add replicas.",
    "not_drawn": "The screen doubted more answers than the LLM may be sent, so they were drawn at random.",
    "too_costly": "It alone would take several calls and over a tenth of a daily budget. Raise budget.",
    "unreadable": "The store lost or damaged it while it waited. Check that Redis evicts no keys.",
    "inbox_full": "Traffic outran the judge, so the backlog was thinned. Add replicas, or lower sample_rate.",
    "expired": "It waited in the inbox for longer than inbox.horizon.",
    "judge_error": "The local judge failed on this exchange. Please report it as a bug.",
    "bad_reply": "The judge's reply could not be read, also when asked again. Try a stronger model.",
    "judge_refused": "The judge's provider declined to read the conversation.",
    "timeout": "The judge timed out on this exchange again and again, while it answered others.",
    "provider_error": "The judge's provider failed on this exchange again and again, while it answered others.",
    "internal_error": "A fault in the sidecar. Its log has the details; please report it.",
    "unsampled": "Left out at random by sample_rate.",
    "duplicate": "Delivered again, and counted once.",
    "too_old": "Older than inbox.horizon on arrival. Judge old files with tcva eval.",
    "no_model_call": (
        "The trace has no span that is known as a model call. That is normal for requests that use no model. "
        "Otherwise run tcva inspect on it."
    ),
    "waiting": "Queued for the judge, and not yet in these counts. If the number stays up, the judge is slow or down.",
    "traces_waiting": "Traces that wait for the rest of their spans, for traces.settle at least.",
    "earlier": "They have a time before this range, as after a backfill. Choose a longer range to see them.",
    "late_piece": "A span or log record came after its trace was judged. Raise traces.settle.",
}
