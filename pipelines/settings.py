"""Loading the settings: flags win over `WIRESHIFT_*` variables, and those over the TOML file."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsError

from wireshift.pipelines.errors import UserError
from wireshift.schemas.settings.root import Settings

PREFIX = "WIRESHIFT_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None or empty was not given. A table's flags come as a dictionary: `worker={"group": ...}`."""
    path = config or os.environ.get(CONFIG_VARIABLE)
    from_file = _read_toml(Path(path)) if path else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            env_settings: PydanticBaseSettingsSource,
            dotenv_settings: PydanticBaseSettingsSource,
            file_secret_settings: PydanticBaseSettingsSource,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return init_settings, env_settings, InitSettingsSource(settings_cls, from_file)

    _refuse_misspelt_variables()
    try:
        return Settings.model_construct(**dict(Layered(**_given(flags))))  # a plain Settings, which pickles
    except SettingsError as error:
        raise UserError(f"wrong setting: {_not_json(error)}") from None
    except ValidationError as error:
        raise UserError("\n".join(map(_describe, error.errors()))) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"cannot read the settings in {path}: save the file as UTF-8") from None
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read the settings in {path}: {error}") from None


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in flags.items()
        if value not in (None, (), [])
    }


def _refuse_misspelt_variables() -> None:
    """pydantic-settings passes over them, which would leave a default in force unseen.

    Only near misses are refused: an application may have variables of its own, and Kubernetes sets
    `WIRESHIFT_SERVE_PORT=tcp://...` and the like for a service of that name.
    """
    for variable, value in os.environ.items():
        if not variable.upper().startswith(PREFIX) or value.startswith("tcp://") or "_SERVICE_" in variable:
            continue
        name = variable[len(PREFIX) :].lower().replace("__", ".")
        if name.partition(".")[0] not in Settings.model_fields and (meant := _nearest(name)):
            raise UserError(f"unknown setting {variable}: did you mean {_variable(meant)}?")


def _describe(fault: ErrorDetails) -> str:
    """Never with the value, which may be a secret."""
    name = ".".join(str(step) for step in fault["loc"] if step != "[key]")
    variable = _variable(re.sub(r"\.\d+$", "", name))
    hint = f" ({variable} is set)" if variable in os.environ else ""
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        meant = _nearest(name.lower())
        return f"unknown setting {name}{hint}" + (f": did you mean {meant}?" if meant else "")
    if fault["type"] in ("model_type", "dataclass_type", "dict_type"):
        return f"wrong setting {name}: it should be a table{hint}"
    return f"wrong setting {name}: {fault['msg'].removeprefix('Value error, ')}{hint}"


def _not_json(error: SettingsError) -> str:
    field = re.search(r'field "(\w+)"', str(error))
    return f"a table in {_variable(field[1])} must be JSON: {error.__cause__}" if field else str(error)


def _variable(name: str) -> str:
    return PREFIX + name.upper().replace(".", "__")


def _nearest(name: str) -> str | None:
    """The setting that is spelt almost so, or the only one of that name in another table."""
    names = [other for other in _names(Settings) if not name.startswith(f"{other}.")]
    namesakes = [other for other in names if other.rpartition(".")[2] == name.rpartition(".")[2]]
    candidates = get_close_matches(name, names, n=1, cutoff=0.85) or namesakes
    return candidates[0] if len(candidates) == 1 else None


def _names(table: type, within: str = "") -> Iterator[str]:
    kinds = get_type_hints(table)
    for name in table.model_fields if issubclass(table, BaseModel) else kinds:
        yield within + name
        if isinstance(kind := kinds[name], type) and (issubclass(kind, BaseModel) or is_dataclass(kind)):
            yield from _names(kind, f"{within}{name}.")
