"""Providers' own errors. Their kinds map to each other through the HTTP status that they stand for."""

from typing import NamedTuple

from wireshift.schemas.events import Failure


class ErrorKind(NamedTuple):
    openai: str
    anthropic: str
    gemini: str


KINDS = {
    400: ErrorKind("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    401: ErrorKind("authentication_error", "authentication_error", "UNAUTHENTICATED"),
    402: ErrorKind("insufficient_quota", "billing_error", "FAILED_PRECONDITION"),
    403: ErrorKind("permission_error", "permission_error", "PERMISSION_DENIED"),
    404: ErrorKind("not_found_error", "not_found_error", "NOT_FOUND"),
    429: ErrorKind("rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    499: ErrorKind("server_error", "api_error", "CANCELLED"),
    503: ErrorKind("server_error", "overloaded_error", "UNAVAILABLE"),
    504: ErrorKind("server_error", "timeout_error", "DEADLINE_EXCEEDED"),
    500: ErrorKind("server_error", "api_error", "INTERNAL"),  # last, so that the shared names read as 500
}
_STATUS_BY_NAME = {name: status for status, kind in KINDS.items() for name in kind} | {
    "invalid_api_key": 401,
    "model_not_found": 404,
    "rate_limit_exceeded": 429,
    "server_is_overloaded": 503,
}


def read_error(error: object) -> Failure:
    """The failure in any protocol's error object."""
    if not isinstance(error, dict):
        return Failure("provider_error", error if isinstance(error, str) and error else "the provider gave no message")
    message, code, param = error.get("message"), error.get("code"), error.get("param")
    clues = (code, error.get("status_code"), error.get("status"), error.get("type"))
    return Failure(
        "provider_error",
        read_error(message if isinstance(message, str) else None).message,
        param if isinstance(param, str) and param else None,
        next(filter(None, map(_status, clues)), None),
        code if isinstance(code, str) else None,
    )


def _status(clue: object) -> int | None:
    if isinstance(clue, int):
        return clue if 400 <= clue <= 599 else None
    return _STATUS_BY_NAME.get(clue) if isinstance(clue, str) else None


def error_kind(failure: Failure) -> ErrorKind:
    status = failure.status or 500
    return KINDS.get(status) or KINDS[400 if status < 500 else 500]


def openai_error(failure: Failure) -> dict[str, object]:
    """The error body of both OpenAI protocols."""
    kind = error_kind(failure).openai
    return {"error": {"message": failure.message, "type": kind, "param": failure.field, "code": failure.provider_code}}
