"""Logs on standard error: for people at a terminal, and one JSON object a line anywhere else."""

import sys

import structlog


def set_up_logging() -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,  # without local variables, which can hold prompts and passwords
            renderer,
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
