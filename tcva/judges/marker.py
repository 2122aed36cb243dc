"""How the LLM judge's own calls are known in traces, where a gateway records them with everything else."""

JUDGE_MARKER = "[tcva-judge]"
"""The judge's system prompt begins with this."""
