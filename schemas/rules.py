"""The settings that decide what the processor writes."""

from msgspec import Struct

from wireshift.schemas.options import Options
from wireshift.schemas.protocols import Kind, WireProtocol


class Rules(Struct, frozen=True):
    """A response keeps the rules that it began under, through restarts too: the journal holds them."""

    targets: tuple[WireProtocol, ...]
    options: Options = Options()
    request_targets: tuple[str, ...] = ()
    """For requests, in place of `targets`."""
    embedding_targets: tuple[str, ...] = ()
    keep_headers: tuple[str, ...] = ()
    excerpt_bytes: int = 0

    def targets_of(self, kind: Kind) -> tuple[str, ...]:
        if kind == "embedding-request":
            return self.embedding_targets
        return self.request_targets if kind == "request" and self.request_targets else self.targets
