"""Finds tenant, domain and the other labels where libraries put them, or where the config says."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from sidecar.config import Config
from sidecar.core.records import DEFAULT_LABEL
from sidecar.traces.reprs import from_repr
from sidecar.traces.values import FieldMap, decoded, unquoted

Found = dict[str, str]
"""The values of the attributes that labels and rules ask for, by their names without any library's prefix."""

LONGEST = 256
SPAN_NAME = "span.name"
HEADER = "header:"

# Where libraries put an application's own key and value.
_PREFIXES = (
    "",
    "metadata.",
    "metadata.requester_metadata.",
    "litellm.metadata.",
    "request.metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "mlflow.traceTag.",
    "genkit:metadata:",
)
# For each label, the usual names, and then those that serve if no part of the trace has a usual one.
_USUAL: dict[str, tuple[str, str]] = {
    "tenant": ("tenant.id tenant_id tenantId tenant", "user_api_key_team_id litellm.team.id"),
    "domain": ("tcva.domain", ""),
    "conversation": (
        "gen_ai.conversation.id conversation conversation_id conversationId session.id session_id sessionId "
        "langfuse.session.id gcp.vertex.agent.session_id thread_id",
        "litellm_session_id",
    ),
    "model": ("", ""),
    "prompt_version": (
        "prompt_version promptVersion prompt.version gen_ai.prompt.version llm.prompt_template.version "
        "langfuse.observation.prompt.version traceloop.prompt.version prompt_management_metadata.prompt_version",
        "service.version",
    ),
    "environment": ("deployment.environment.name deployment.environment langfuse.environment environment", ""),
    "service": ("service.name", ""),
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f]")


class Labels(Struct):
    tenant: str
    domain: str
    conversation: str | None
    model: str | None
    prompt_version: str | None
    has_tenant: bool
    has_domain: bool
    """False where it is only a default, or the service's name."""

    @property
    def owner(self) -> tuple[str, str, bool, bool]:
        return self.tenant, self.domain, self.has_tenant, self.has_domain


class Labeller:
    def __init__(self, config: Config) -> None:
        traces = config.traces
        self._tiers = {
            label: [names for names in (_names(getattr(traces, label, ())), usual.split(), last.split()) if names]
            for label, (usual, last) in _USUAL.items()
        }
        self._domains = [(name, _rule(domain.match)) for name, domain in config.domains.items() if domain.match]
        self._only, self._ignore = _rule(traces.only), _rule(traces.ignore)
        self._production = _patterns(traces.production, re.IGNORECASE)
        wanted = {name for tiers in self._tiers.values() for names in tiers for name in names}
        wanted.update(self._only, self._ignore, *(rule for _, rule in self._domains))
        self._wanted = {prefix + name: name for prefix in _PREFIXES for name in wanted}
        self._also = {name: bare for name in wanted if (bare := _bare(name)) != name and bare in wanted}
        self._wanted.update({name: name for name in wanted})
        self._containers = {name[: dot.start()] for name in self._wanted for dot in re.finditer(r"\.", name)}
        self._relevant = self._containers | self._wanted.keys()

    def find(self, source: FieldMap, path: str = "") -> Found:
        """Looks into nested objects too, and into JSON held in a string."""
        found: Found = {}
        if path:
            source = {path + key: value for key, value in source.items()}
        # Longer names first, so that a plain attribute overrides a copy in some metadata.
        for key in sorted(self._relevant.intersection(source), key=lambda key: (key in self._wanted, -len(key), key)):
            value = source[key]
            if (name := self._wanted.get(key)) and (text := label(unquoted(value))):
                found[name] = found[self._also.get(name, name)] = text
            if key in self._containers:
                found |= self.find(_as_fields(value), key + ".")
        return found

    def find_in_headers(self, headers: Mapping[str, str]) -> Found:
        return self.find({HEADER + name.lower(): value for name, value in headers.items()}) if headers else {}

    def resolve(self, layers: Sequence[Found], sender: str | None, domain: str | None = None) -> Labels:
        """`layers` go from the nearest source to the farthest."""
        layers = [layer for layer in layers if layer]
        domain = domain or self._first("domain", layers)
        domain = domain or next((name for name, rule in self._domains if all(_fits(rule, layers))), None)
        tenant, has_domain = sender or self._first("tenant", layers), bool(domain)
        domain = domain or self._first("service", layers) or DEFAULT_LABEL
        environment = self._first("environment", layers)
        if environment and not self._production.match(environment):
            domain = f"{domain}@{environment.lower()}"
        return Labels(
            tenant or DEFAULT_LABEL,
            domain,
            self._first("conversation", layers),
            self._first("model", layers),
            self._first("prompt_version", layers),
            bool(tenant),
            has_domain,
        )

    def is_filtered(self, layers: Sequence[Found]) -> bool:
        if not (self._only or self._ignore):
            return False
        return any(_fits(self._ignore, layers)) or not all(_fits(self._only, layers))

    def _first(self, label: str, layers: Sequence[Found]) -> str | None:
        for names in self._tiers[label]:
            for layer in layers:
                for name in names:
                    if name in layer:
                        return layer[name]
        return None


def label(value: Any) -> str | None:
    """A scalar as one line of bounded length. Long values stay distinct."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        return None
    text = str(value).strip()
    if not text.isprintable():
        text = _UNPRINTABLE.sub(" ", text).encode(errors="replace").decode()
    if len(text) > LONGEST:
        text = f"{text[: LONGEST - 17]}~{blake2b(text.encode(), digest_size=8).hexdigest()}"
    return text or None


def _as_fields(value: Any) -> FieldMap:
    if isinstance(value, str):
        value = from_repr(value) if value.startswith("{'") else decoded(value)
    if isinstance(value, list):
        return {str(index): each for index, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _bare(name: str) -> str:
    return min((name.removeprefix(prefix) for prefix in _PREFIXES), key=len)


def _names(configured: str | Iterable[str]) -> list[str]:
    """Takes `$.a[0].b` for `a.0.b`."""
    names = [configured] if isinstance(configured, str) else configured
    paths = (re.sub(r"\[(\d+)\]", r".\1", name.removeprefix("$.")) for name in names)
    return [path.lower() if path.startswith(HEADER) else path for path in paths]


def _patterns(patterns: str | Iterable[str], flags: int = 0) -> re.Pattern[str]:
    listed = [patterns] if isinstance(patterns, str) else patterns
    return re.compile("|".join(map(translate, listed)) or "(?!)", flags)


def _rule(match: Mapping[str, str | list[str]]) -> dict[str, re.Pattern[str]]:
    return dict(zip(_names(match), map(_patterns, match.values()), strict=True))


def _fits(rule: Mapping[str, re.Pattern[str]], layers: Sequence[Found]) -> Iterable[bool]:
    """For each attribute of the rule, whether some layer has a value that fits."""
    return (any(pattern.match(layer[name]) for layer in layers if name in layer) for name, pattern in rule.items())
