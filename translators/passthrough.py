"""A stream on the way to its own protocol."""

from wireshift.schemas.events import Failure
from wireshift.schemas.options import Options
from wireshift.schemas.protocols import WireProtocol
from wireshift.translators.encoder import StreamEncoder, named
from wireshift.translators.output import Ledger, Output


class Passthrough(Output):
    """Is written the source's own frames, and adds only an error frame where the client would else see no failure."""

    def __init__(self, target: WireProtocol, options: Options, ledger: Ledger, encoder: type[StreamEncoder]) -> None:
        super().__init__(target, options, ledger)
        self._encoder = encoder
        self.last_frame = b""

    def _write_error(self, failure: Failure) -> None:
        if not (failure.code == "provider_error" and self._encoder.RAISES.search(self.last_frame)):
            self.write(self._encoder.error_frame(named(failure), self._ledger.event + 1))
