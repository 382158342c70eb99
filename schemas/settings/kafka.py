"""The `[kafka]` table."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, FilePath, PositiveFloat, SecretStr, model_validator

from wireshift.schemas.settings.base import Table

Mechanism = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(lambda name: str(name).upper())
]


class KafkaSettings(Table):
    tls: bool | None = None
    """Whether to encrypt. Unset, it is on where a certificate or a login is given."""
    ca_file: FilePath | None = None
    """The PEM certificates that the brokers' own are checked against. Unset, the system's."""
    cert_file: FilePath | None = None
    """The client's PEM certificate, for mutual TLS."""
    key_file: FilePath | None = None
    """That certificate's key, unless `cert_file` holds it."""
    key_password: SecretStr | None = None
    """For an encrypted key."""
    sasl_mechanism: Mechanism = "SCRAM-SHA-512"
    """How to log in, where a `username` is given."""
    username: str | None = None
    """The SASL login."""
    password: SecretStr | None = None
    """Its password. Best given as `WIRESHIFT_KAFKA__PASSWORD`."""
    connect_seconds: PositiveFloat = 10
    """How long a command waits for a broker to answer when it starts."""

    @property
    def encrypted(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.username) if self.tls is None else self.tls

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, but tls is false")
        return self
