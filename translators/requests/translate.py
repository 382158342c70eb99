"""One request, from any protocol to any target."""

import msgspec
import orjson
from msgspec.structs import replace

from wireshift.schemas.options import Policy
from wireshift.schemas.problems import ConversionError
from wireshift.schemas.protocols import GEMINI, Json, WireProtocol
from wireshift.schemas.request_options import RequestOptions
from wireshift.schemas.requests import RequestTarget
from wireshift.schemas.result import Result
from wireshift.translators.anthropic_messages.request_reader import AnthropicReader
from wireshift.translators.anthropic_messages.request_writer import AnthropicWriter
from wireshift.translators.gemini.request_keys import respell
from wireshift.translators.gemini.request_reader import GeminiReader
from wireshift.translators.gemini.request_writer import GeminiWriter
from wireshift.translators.local_chat.writer import LocalWriter
from wireshift.translators.openai_chat.request_reader import ChatReader
from wireshift.translators.openai_chat.request_writer import ChatWriter
from wireshift.translators.openai_responses.request_reader import ResponsesReader
from wireshift.translators.openai_responses.request_writer import ResponsesWriter
from wireshift.translators.requests.envelope import check_envelope, check_whole
from wireshift.translators.requests.fields import as_body, named
from wireshift.translators.requests.history import pair_calls
from wireshift.translators.requests.models import resolve_model
from wireshift.translators.requests.reader import Reader
from wireshift.translators.requests.report import Report
from wireshift.translators.requests.tools import check_tools
from wireshift.translators.requests.writer import Writer

READERS: dict[str, type[Reader]] = {
    reader.protocol: reader for reader in (ChatReader, ResponsesReader, AnthropicReader, GeminiReader)
}
WRITERS: dict[str, type[Writer]] = {
    writer.target: writer for writer in (ChatWriter, ResponsesWriter, AnthropicWriter, GeminiWriter, LocalWriter)
}

_DEFAULTS = RequestOptions()


def translate_request(
    body: Json,
    source: WireProtocol,
    target: RequestTarget,
    model: str | None = None,
    policy: Policy = "default",
    options: RequestOptions = _DEFAULTS,
) -> Result:
    """The request in the target's protocol, for `model` if given. Raises `ConversionError`.

    The body is not changed, but the result shares its schemas and call arguments.
    """
    reader, writer = named(READERS, source, "source"), named(WRITERS, target, "target")
    report = Report(policy, target)
    try:
        if source == target:
            _check_unchanged(as_body(body), reader, policy, options)
            return Result(body, [])
        request = reader(report, options.limits).read(as_body(body))
        check_envelope(request, options.limits)
        if request.tools or request.choice:
            check_tools(request, report)
        pair_calls(request, report, writer.call_ids)
        request.model = resolve_model(model or request.model, options)
        result = Result(writer(request, report, options).write(), report.losses())
    except ConversionError as error:
        if source != GEMINI or not error.field:
            raise
        raise ConversionError(error.code, error.message, respell(error.field, body)) from None
    if source == GEMINI:
        for index, loss in enumerate(result.losses):
            if loss.field and (field := respell(loss.field, body)) != loss.field:
                result.losses[index] = replace(loss, field=field)
    return result


def _check_unchanged(body: Json, reader: type[Reader], policy: Policy, options: RequestOptions) -> None:
    unread = Report("lenient", reader.protocol)
    request = reader(unread, options.limits).read(body)
    check_envelope(request, options.limits)
    check_whole(body, options.limits)
    # What could not be read, such as a stored conversation, may hold the missing calls and tools.
    if policy != "lenient" and not unread.blocked:
        faults = Report("default", reader.protocol)
        if not request.builtin_tools:
            check_tools(request, faults)
        pair_calls(request, faults, Writer.call_ids)


def dump_request(body: Json) -> bytes:
    """A converted request as JSON. The bytes of `local-chat` media become base64."""
    try:
        return orjson.dumps(body)
    except TypeError:  # orjson is twice as fast, but takes no bytes, nor a number past 64 bits
        return msgspec.json.encode(body)
