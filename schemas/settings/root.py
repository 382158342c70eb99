"""The whole of the settings."""

from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from wireshift.schemas.events import FinishClass
from wireshift.schemas.options import Limits, Options, Policy
from wireshift.schemas.protocols import PROTOCOLS
from wireshift.schemas.settings.analytics import AnalyticsSettings
from wireshift.schemas.settings.base import CommaList, Names, ProtocolName
from wireshift.schemas.settings.kafka import KafkaSettings
from wireshift.schemas.settings.logs import LogsSettings
from wireshift.schemas.settings.requests import RequestsSettings
from wireshift.schemas.settings.serve import ServeSettings
from wireshift.schemas.settings.tap import TapSettings
from wireshift.schemas.settings.topics import TopicsSettings
from wireshift.schemas.settings.worker import WorkerSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WIRESHIFT_",
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    brokers: Names = ["127.0.0.1:9092"]
    """Kafka's bootstrap addresses."""
    to: Annotated[list[ProtocolName], NoDecode, CommaList, Field(min_length=1)] = list(PROTOCOLS)
    """The protocols to write."""
    policy: Annotated[Policy, BeforeValidator(lambda name: str(name).lower())] = "default"
    """`strict` blocks what `default` notes; `lenient` notes what it blocks."""
    read_finish: dict[ProtocolName, dict[str, FinishClass]] = {}
    """By source: a raw finish reason, and what it means."""
    write_finish: dict[ProtocolName, dict[FinishClass, str]] = {}
    """By target: a meaning, and the finish reason to write for it."""
    models: dict[str, str] = {}
    """A source's model name, and the name to write in its place."""
    keep_headers: Names = ["traceparent", "tenant"]
    """The user's headers that go on to converted records and, as labels, to summaries."""
    excerpt_bytes: Annotated[int, Field(ge=0, le=65536)] = 0
    """How much of the input at fault an error record quotes. It can hold prompts and answers."""
    limits: Limits = Limits()

    kafka: KafkaSettings = KafkaSettings()
    topics: TopicsSettings = TopicsSettings()
    worker: WorkerSettings = WorkerSettings()
    requests: RequestsSettings = RequestsSettings()
    logs: LogsSettings = LogsSettings()
    analytics: AnalyticsSettings = AnalyticsSettings()
    tap: TapSettings = TapSettings()
    serve: ServeSettings = ServeSettings()

    @property
    def options(self) -> Options:
        return Options(self.policy, self.read_finish, self.write_finish, self.models, self.limits)
