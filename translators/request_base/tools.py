"""What makes a request's tools and schemas valid in any protocol."""

from wireshift.schemas.protocols import Json
from wireshift.schemas.requests import Place, Request
from wireshift.translators.request_base.fields import checked, maybe, quoted
from wireshift.translators.request_base.report import Report


def check_tools(request: Request, report: Report) -> None:
    names: set[str] = set()
    for tool in request.tools:
        if not tool.name:
            report.block("invalid_request", (tool.at, "name"), "a tool has no name")
        if tool.name in names:
            report.block("invalid_request", (tool.at, "name"), f"two tools are named {quoted(tool.name)}")
        names.add(tool.name)
        if tool.schema:
            _check_schema(tool.schema, tool.schema_at, report)
    if (choice := request.choice) and choice.names:
        for name in choice.names:
            if name in names:
                continue
            if any(tool.declaration.get("name") == name for tool in request.builtin_tools):
                report.block("lossy_conversion_blocked", choice.at, "the choice of a built-in tool cannot be kept")
            else:
                report.block("invalid_request", choice.at, f"the chosen tool {quoted(name)} is not declared")
        choice.names = [name for name in choice.names if name in names]
        if not choice.names:
            request.choice = None


def _check_schema(schema: Json, at: Place, report: Report) -> None:
    kind = schema.get("type", "object")
    if kind != "object" and not (isinstance(kind, list) and "object" in kind):
        report.block("invalid_request", (at, "type"), "a tool's schema must describe an object")
    maybe(schema, "properties", dict, at)
    if required := maybe(schema, "required", list, at):
        checked(required, list, (at, "required"))


def fits_strict(schema: object) -> bool:
    """Whether OpenAI takes the schema with `strict`: each object is closed, and requires all its properties."""
    if isinstance(schema, list):
        return all(map(fits_strict, schema))
    if not isinstance(schema, dict):
        return True
    properties, required = schema.get("properties") or {}, schema.get("required") or []
    definitions = schema.get("$defs") or {}
    if not (isinstance(properties, dict) and isinstance(required, list) and isinstance(definitions, dict)):
        return False
    if "oneOf" in schema or "allOf" in schema or "not" in schema:
        return False
    if (properties or schema.get("type") == "object") and (
        schema.get("additionalProperties") is not False or set(map(str, required)) != set(properties)
    ):
        return False
    return fits_strict([*properties.values(), *definitions.values(), schema.get("items"), schema.get("anyOf")])
