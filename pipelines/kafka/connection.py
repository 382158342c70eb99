"""From the settings to a connection, and to one line that says why there is none."""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from wireshift.pipelines.errors import UserError
from wireshift.schemas.settings.kafka import KafkaSettings
from wireshift.schemas.settings.root import Settings

# Without this, Python prints aiokafka's retries and tracebacks in commands that set up no logging.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


class Unreachable(UserError):
    """Kafka did not answer, or was not ready. Unlike a refused login or certificate, this can pass."""


def connection_arguments(settings: Settings) -> dict[str, Any]:
    """For aiokafka's producer, consumer and admin client. They hold the password: never log them."""
    return {"bootstrap_servers": settings.brokers, **_security_arguments(settings.kafka)}


async def check_connection(settings: Settings) -> None:
    """Return once any broker lets us in. aiokafka's own start says "Unable to bootstrap" whatever the cause."""
    if not settings.brokers:
        raise UserError("wrong setting brokers: name at least one HOST:PORT")
    attempts = [asyncio.create_task(_fault_of(address, settings.kafka)) for address in settings.brokers]
    try:
        faults = []
        for attempt in asyncio.as_completed(attempts):
            if (fault := await attempt) is None:
                return
            faults.append(fault)
        raise min(faults, key=lambda fault: isinstance(fault, Unreachable))
    finally:
        for task in attempts:
            task.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    await check_connection(settings)
    admin = AIOKafkaAdminClient(**connection_arguments(settings))
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


@contextmanager
def one_line_errors() -> Iterator[None]:
    """For work that a command does not retry, such as reading a topic that its login may not read."""
    try:
        yield
    except errors.KafkaError as error:
        if error.retriable or isinstance(error, errors.KafkaTimeoutError):
            raise Unreachable(f"lost the connection to Kafka: {error}") from None
        raise UserError(f"Kafka refused: {error}") from None


def _security_arguments(kafka: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if kafka.encrypted else "PLAINTEXT"
    arguments = {"security_protocol": transport, "ssl_context": tls_context(kafka) if kafka.encrypted else None}
    if kafka.password:
        arguments |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": kafka.sasl_mechanism,
            "sasl_plain_username": kafka.username,
            "sasl_plain_password": kafka.password.get_secret_value(),
        }
    return arguments


@cache
def tls_context(kafka: KafkaSettings) -> ssl.SSLContext:
    # With no password at all, OpenSSL would wait for one at the terminal.
    password = kafka.key_password.get_secret_value() if kafka.key_password else ""
    try:
        context = ssl.create_default_context(cafile=kafka.ca_file)
    except OSError:
        raise UserError(f"wrong setting kafka.ca_file: cannot read PEM certificates from {kafka.ca_file}") from None
    try:
        if kafka.cert_file:
            context.load_cert_chain(kafka.cert_file, kafka.key_file, password)
    except OSError:
        raise UserError(
            f"cannot load the certificate {kafka.cert_file} with its key: check kafka.key_file and kafka.key_password"
        ) from None
    return context


async def _fault_of(address: str, kafka: KafkaSettings) -> UserError | None:
    parts = re.fullmatch(r"(?:([\w.-]+)|\[([\w:.%]+)\])(?::(\d{1,5}))?", address)
    if not parts or (port := int(parts[3] or 9092)) >= 2**16:
        return UserError(f"wrong setting brokers: {re.sub('.*@', '...@', address)!r} is not HOST:PORT")
    try:
        async with asyncio.timeout(kafka.connect_seconds):
            connection = await create_conn(parts[1] or parts[2], port, **_security_arguments(kafka))
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except (OSError, UnicodeError, errors.KafkaError) as error:
        return _explain(error, address, kafka)
    return None


def _explain(error: Exception, address: str, kafka: KafkaSettings) -> UserError:
    match error:
        case errors.SaslAuthenticationFailed():
            return UserError(f"Kafka at {address} refused the {kafka.sasl_mechanism} login of {kafka.username!r}")
        case errors.UnsupportedSaslMechanismError():
            return UserError(f"Kafka at {address} does not offer {kafka.sasl_mechanism}: set kafka.sasl_mechanism")
        case errors.IllegalSaslStateError():
            return UserError(f"Kafka at {address} takes no login: unset kafka.username, or use its SASL port")
        case ssl.SSLCertVerificationError():
            return UserError(f"the certificate of Kafka at {address} is not trusted: {error.verify_message}")
        case TimeoutError():
            cause = f"no answer in {kafka.connect_seconds:g} s"
        case errors.KafkaError() | ssl.SSLError() | ConnectionResetError():
            wants = "a client certificate, a login, or no TLS" if kafka.encrypted else "TLS or a login"
            cause = f"it hung up; it may want {wants} (see the [kafka] settings)"
        case OSError(errno=int(number)) if number > 0:
            cause = os.strerror(number)
        case _:
            cause = str(error)
    return Unreachable(f"cannot reach Kafka at {address}: {cause}")
