"""The `traces` section."""

from pydantic import Field

from sidecar.config.base import Duration, Section

Names = str | list[str]


class TracesConfig(Section):
    """How traces are read and joined. A name is an attribute, a JSON path such as `user.org`, or `header:NAME`."""

    settle: Duration = 7
    """How long after its last piece a trace is judged. SDKs export every 5 s."""
    max_wait: Duration = 120
    """How long an answer waits for missing parts of its trace, such as the root span."""
    max_idle: Duration = 3600
    """How long an unfinished agent run keeps its evidence while no span of it arrives."""
    require_owner: bool = True
    """Whether an answer with no tenant or domain waits for its root span, if those decide its judge or retention."""
    question: Names = []
    """Names that hold the question, tried before the usual ones."""
    answer: Names = []
    """Names that hold the answer. In a trace, the span that has one is judged in place of any model call."""
    evidence: Names = []
    """Names that hold evidence. All of them are read, on any span of the trace."""
    tenant: Names = []
    """Names that hold the tenant, tried before the usual ones."""
    domain: Names = []
    """Names that hold the domain. A value found there wins over the domains' `match`."""
    conversation: Names = []
    """Names that hold the conversation's id, tried before the usual ones."""
    model: Names = []
    """Names that hold the application's model, tried before the one that the call reports."""
    prompt_version: Names = []
    """Names that hold the prompt's version, tried before the usual ones."""
    environment: Names = []
    """Names that hold the environment, tried before the usual ones."""
    production: Names = ["prod*", "prd*", "live", "default"]
    """Patterns for the environments that are production. Any other gets domains of its own, like `chat@staging`."""
    only: dict[str, str | list[str]] = {}
    """Names with shell-style patterns. A model call is judged only if all fit it or a span above it."""
    ignore: dict[str, str | list[str]] = {}
    """Names with shell-style patterns. A model call is left out if any fits it or a span above it."""
    value_length_limit: int | None = Field(None, ge=1)
    """The length at which your SDK or Collector cuts attributes. Unless it is set, cuts are guessed."""
