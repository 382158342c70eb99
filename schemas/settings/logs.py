"""The `[logs]` table."""

from typing import Annotated

from pydantic import Field

from wireshift.schemas.settings.base import Table


class LogsSettings(Table):
    """For `convert` and `publish`. A path is names and list positions with dots between, as in `http.body.0`."""

    body_at: str | None = None
    """The path of the response, or of a lone request, in each JSON entry."""
    request_at: str | None = None
    """The path of the request, where an entry holds both."""
    id_at: str | None = None
    """The path of the id, which becomes the key."""
    time_at: str | None = None
    """The path of the time at which the call began."""
    time_format: str | None = None
    """The layout of times that would else be ambiguous, in `strptime` codes: `%d/%m/%Y %H:%M`."""
    labels_at: dict[str, str] = {}
    """A label's name, and the path of its value."""
    processes: Annotated[int, Field(ge=1)] | None = None
    """How many processes `convert` uses; by default one a core."""
