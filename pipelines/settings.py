"""Loading the settings: flags win over `WIRESHIFT_*` variables, and those over the TOML file."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsError

from wireshift.pipelines.errors import UserError
from wireshift.schemas.settings.root import Settings


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None or empty was not given. A table's flags come as a dictionary: `worker={"group": ...}`."""
    from_file = _read_toml(config) if config else {}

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
        raise UserError(f"wrong setting: {error}") from None
    except ValidationError as error:
        raise UserError(
            "\n".join(_describe(fault["loc"], fault["type"], fault["msg"]) for fault in error.errors())
        ) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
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

    Only near misses are refused: Kubernetes sets `WIRESHIFT_PORT` and the like for a service of that name.
    """
    for variable in os.environ:
        prefix, _, rest = variable.lower().partition("_")
        name = rest.partition("__")[0]
        if prefix == "wireshift" and name not in Settings.model_fields:
            for meant in get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85):
                raise UserError(f"unknown setting {variable}: did you mean WIRESHIFT_{meant.upper()}?")


def _describe(place: tuple[int | str, ...], kind: str, message: str) -> str:
    name = ".".join(str(step) for step in place if step != "[key]")
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown setting {name}"
    return f"wrong setting {name}: {message.removeprefix('Value error, ')}"
