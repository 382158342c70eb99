"""What the tables of the settings share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic_settings import NoDecode

from wireshift.schemas.protocols import WireProtocol, protocol_named


def _split_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


ProtocolName = Annotated[WireProtocol, BeforeValidator(lambda name: protocol_named(str(name)))]

CommaList = BeforeValidator(_split_commas)
Names = Annotated[list[str], NoDecode, CommaList]
"""A list, which a variable gives with commas between its items."""


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)
