"""Convert LLM traffic between provider protocols.

Each name loads when it is first used, so that `import wireshift` stays quick and brings in no Kafka client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wireshift.pipelines.live.publisher import Publisher as Publisher
    from wireshift.pipelines.live.publisher import PublishError as PublishError
    from wireshift.pipelines.live.reader import Reader as Reader
    from wireshift.pipelines.live.reader import ReadError as ReadError
    from wireshift.pipelines.live.reader import UnknownResponse as UnknownResponse
    from wireshift.schemas.options import Limits as Limits
    from wireshift.schemas.options import Options as Options
    from wireshift.schemas.problems import ConversionError as ConversionError
    from wireshift.schemas.problems import Problem as Problem
    from wireshift.translators.json_text import dump_json as dump_json
    from wireshift.translators.local_chat.reply import LocalReplyStream as LocalReplyStream
    from wireshift.translators.local_chat.reply import translate_local_reply as translate_local_reply
    from wireshift.translators.requests import RequestOptions as RequestOptions
    from wireshift.translators.requests import translate_embedding_request as translate_embedding_request
    from wireshift.translators.requests import translate_request as translate_request
    from wireshift.translators.response import collect_response as collect_response
    from wireshift.translators.response import play_response as play_response
    from wireshift.translators.response import translate_response as translate_response
    from wireshift.translators.stream import StreamTranslator as StreamTranslator

_NAMES_BY_MODULE = {
    "pipelines.live.publisher": ("Publisher", "PublishError"),
    "pipelines.live.reader": ("Reader", "ReadError", "UnknownResponse"),
    "schemas.options": ("Limits", "Options"),
    "schemas.problems": ("ConversionError", "Problem"),
    "translators.json_text": ("dump_json",),
    "translators.local_chat.reply": ("LocalReplyStream", "translate_local_reply"),
    "translators.requests": ("RequestOptions", "translate_embedding_request", "translate_request"),
    "translators.response": ("collect_response", "play_response", "translate_response"),
    "translators.stream": ("StreamTranslator",),
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # type checkers go by the imports above, and so still catch a misspelt name
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'wireshift' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"wireshift.{_MODULES[name]}"), name)
        return value
