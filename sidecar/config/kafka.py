"""The `kafka` section."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from sidecar.config.base import Duration, Secret, Section, parse_duration
from sidecar.core.records import Format


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(f"{name!r} is not a topic's name: use letters, digits, dots, dashes and underscores")
    return name


def _switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


Topic = Annotated[str, AfterValidator(_topic_name)]
Start = Annotated[
    Literal["newest", "oldest"] | datetime | float, WithJsonSchema({"title": "start", "type": ["string", "number"]})
]


class Tls(Section):
    """How the brokers are verified, and the client certificate if they ask for one."""

    ca_file: Path | None = None
    """The certificates to trust, in place of the system's."""
    cert_file: Path | None = None
    """A client certificate."""
    key_file: Path | None = None
    """The client certificate's key, where it is not in `cert_file`."""
    key_password: Secret | None = None
    """The password of an encrypted key."""
    verify_hostname: bool = True
    """Whether a broker's certificate must name its host."""

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class Sasl(Section):
    """How the sidecar logs in."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
    """The one that the brokers expect. AWS_MSK_IAM takes the AWS credentials of the environment."""
    username: str | None = None
    """The user, or with `token_url` the OAuth client id."""
    password: Secret | None = None
    """The user's password, or with `token_url` the OAuth client secret."""
    token: Secret | None = None
    """For OAUTHBEARER: a token that something else keeps fresh. It is read for each connection."""
    token_url: str | None = Field(None, pattern=r"^https?://")
    """For OAUTHBEARER: the endpoint that gives tokens by the client credentials grant."""
    scope: str | None = None
    """The scope to ask `token_url` for."""
    extensions: dict[str, str] = {}
    """For OAUTHBEARER: SASL extensions, such as Confluent Cloud's `logicalCluster`."""

    @model_validator(mode="after")
    def _credentials(self) -> Self:
        if self.mechanism != "OAUTHBEARER" and (self.token or self.token_url):
            raise ValueError("token and token_url are for the mechanism OAUTHBEARER")
        if self.mechanism == "OAUTHBEARER" and bool(self.token) == bool(self.token_url):
            raise ValueError("OAUTHBEARER needs either token or token_url")
        if self.mechanism == "AWS_MSK_IAM":
            if self.username or self.password:
                raise ValueError("AWS_MSK_IAM takes no username or password: it uses the environment's AWS credentials")
        elif not self.token and not (self.username and self.password):
            raise ValueError("give username and password")
        return self


class KafkaConfig(Section):
    """Where traces come from, and the topics that results go to."""

    brokers: list[str] = Field(min_length=1)
    """Bootstrap servers, as `host:port`."""
    topics: dict[Topic, Format] = Field({"otlp_spans": Format.OTLP_TRACES}, min_length=1)
    """Each topic, and what it holds."""
    group: str = Field("tcva-sidecar", min_length=1)
    """The consumer group that the replicas share."""
    start: Start = "newest"
    """Where a new group begins: `newest`, `oldest`, a time (UTC unless it says otherwise), or how long ago, as `2h`."""
    tls: Annotated[Tls | None, BeforeValidator(_switch, json_schema_input_type=Tls | bool | None)] = None
    """`true`, or the settings. With `sasl` TLS is on unless this is `false`."""
    sasl: Sasl | None = None
    results_topic: Topic | None = None
    """A topic that gets every result as JSON."""
    dead_letter_topic: Topic | None = None
    """A topic that gets the reason and place of each record that could not be judged."""
    commit_delay: Duration = Field(3, le=60)
    """How long offsets stay behind the inbox. It must cover what the store can lose in a crash."""
    session_timeout: Duration = Field(30, ge=1)
    """How long a dead replica keeps its partitions."""
    max_poll_interval: Duration = Field(60, ge=1)
    """How long a hung replica keeps its partitions."""

    request_timeout: Duration | None = Field(None, ge=1, le=120)
    """How long a broker may take to answer. By default 10 s, and 60 s for Azure Event Hubs."""

    @property
    def is_event_hubs(self) -> bool:
        return any(".servicebus." in broker.lower() for broker in self.brokers)

    @property
    def request_seconds(self) -> float:
        return self.request_timeout or (60 if self.is_event_hubs else 10)

    def start_time(self, now: float) -> float | None:
        """The time of the first record that a new group reads. None for `newest`."""
        if isinstance(self.start, str):
            return None if self.start == "newest" else 0
        return max(0, self.start.timestamp() if isinstance(self.start, datetime) else now - self.start)

    @model_validator(mode="before")
    @classmethod
    def _passwords_travel_encrypted(cls, section: object) -> object:
        if isinstance(section, dict) and section.get("sasl") and section.get("tls") is None:
            return section | {"tls": True}
        return section

    @field_validator("brokers")
    @classmethod
    def _addresses(cls, brokers: list[str]) -> list[str]:
        for broker in brokers:
            match = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", broker)
            if not match or int(match[1] or 0) > 65535:
                raise ValueError("write each broker as an entry of its own, like localhost:9092, with no scheme")
        return brokers

    @field_validator("start", mode="before")
    @classmethod
    def _start(cls, value: object) -> object:
        if value in ("newest", "oldest"):
            return value
        if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
            return float(value)
        try:
            return parse_duration(str(value))
        except ValueError:
            pass
        try:
            time = datetime.fromisoformat(str(value))
        except ValueError:
            raise ValueError("use newest, oldest, a time like 2027-01-02T09:00:00Z, or a duration like 2h") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @model_validator(mode="after")
    def _iam_needs_tls(self) -> Self:
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.tls:
            raise ValueError("AWS_MSK_IAM needs TLS: remove `tls: false`")
        return self

    @model_validator(mode="after")
    def _outputs_are_not_inputs(self) -> Self:
        for key in ("results_topic", "dead_letter_topic"):
            if getattr(self, key) in self.topics:
                raise ValueError(f"{key} is also in topics, so the sidecar would read its own output; use another")
        if self.results_topic and self.results_topic == self.dead_letter_topic:
            raise ValueError("results_topic and dead_letter_topic are the same; use one for each")
        return self
