"""Chat to Anthropic with llm-rosetta. It may assume one whole event a record, which wireshift does not."""

from typing import Any

import orjson
from llm_rosetta import get_converter_for_provider
from llm_rosetta.pipeline import StreamProcessor

READER = get_converter_for_provider("openai_chat")
WRITER = get_converter_for_provider("anthropic")


class RosettaStream:
    def __init__(self, state: tuple[Any, Any] | None = None) -> None:
        self.state = state or (READER.create_stream_context(), WRITER.create_stream_context())
        self._processor = StreamProcessor(
            target_converter=READER, source_converter=WRITER, from_ctx=self.state[0], to_ctx=self.state[1]
        )

    def convert(self, event: bytes) -> bytes:
        if event == b"data: [DONE]\n\n":
            return b""
        converted = self._processor.process_chunk(orjson.loads(event[len(b"data: ") :]))
        return b"".join(
            [b"event: %b\ndata: %b\n\n" % (each["type"].encode(), orjson.dumps(each)) for each in converted]
        )
