"""Writes docs/settings.md from the settings' own defaults and docstrings: `python -m docs.settings`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from docs.mappings import table
from wireshift.schemas.settings.base import Table
from wireshift.schemas.settings.root import Settings

PAGE = Path(__file__).with_suffix(".md")

INTRODUCTION = """\
<!-- Written by `python -m docs.settings` from schemas/settings/. -->
# Settings

A flag wins over a `WIRESHIFT_*` variable, and that over the TOML file that `--config` or `WIRESHIFT_CONFIG` names.

```toml
to = ["chat", "anthropic"]

[read_finish.gemini]
OTHER = "stop"

[worker]
idle_seconds = 900
```

The same, as variables:

```sh
export WIRESHIFT_TO=chat,anthropic
export WIRESHIFT_READ_FINISH='{"gemini": {"OTHER": "stop"}}'
export WIRESHIFT_WORKER__IDLE_SECONDS=900
```

- Two underscores stand between a table and its key. Such keys are read in lower case, so give a table as JSON where
  their case matters, as in the names of models.
- A protocol has its full name or its alias: `chat`, `responses`, `anthropic` or `gemini`.
- A wrong value, an unknown key or a misspelt variable stops the command with status 1 and a line that names it.
  Passwords and tokens are never printed.
"""


def default_of(value: Any, within: str = "") -> Iterator[str]:
    """A default as TOML spells it. A group of them gives a line for each."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from default_of(item, f"{within}.{name}" if within else name)
    else:
        spelling = "unset" if value is None else f"`{json.dumps(value)}`"
        yield f"`{within}`: {spelling}" if within else spelling


def section(title: str, model: type[Table]) -> str:
    rows = []
    for name, field in model.model_fields.items():
        if not isinstance(default := field.default, Table):
            assert field.description, f"{model.__name__}.{name} needs a docstring"
            lines = default_of(asdict(default) if is_dataclass(default) else default)
            rows.append([f"`{name}`", "<br>".join(lines), " ".join(field.description.split())])
    preface = f"{model.__doc__}\n\n" if model.__doc__ else ""
    return f"## {title}\n\n{preface}{table(['Key', 'Default', 'Meaning'], rows)}\n"


def page() -> str:
    tables = [
        section(f"`[{name}]`", type(field.default))
        for name, field in Settings.model_fields.items()
        if isinstance(field.default, Table)
    ]
    return "\n".join([INTRODUCTION, section("At the top level", Settings), *tables])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
