"""The published JSON Schemas. After a change to the models, run this file to write them again."""

import json
from pathlib import Path

import pytest

from wireshift.schemas.records import ErrorRecord, Summary

DOCS = Path(__file__).parents[2] / "docs"
MODELS = {"error.schema.json": ErrorRecord, "summary.schema.json": Summary}


def schema(model):
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(mode="serialization"), indent=2) + "\n"


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schema_is_current(name):
    assert (DOCS / name).read_text() == schema(MODELS[name]), f"run: python {__file__}"


if __name__ == "__main__":
    for name, model in MODELS.items():
        (DOCS / name).write_text(schema(model))
