"""Writes the text of the generated pages in `docs/reference/`. It imports nothing of the product."""

import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from pydantic import ConfigDict, TypeAdapter

Schema = dict[str, Any]
TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}
LIMITS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMaximum": "below",
    "maxItems": "at most",
    "maxProperties": "at most",
}


def page(title: str, source: str, parts: list[str]) -> str:
    notice = f"This page is generated from {source}. To change it, edit those and run `make generate`."
    return "\n\n".join([f"# {title}", notice, *filter(None, parts)]) + "\n"


def commands_page(programs: dict[str, click.Command]) -> str:
    parts = [
        "The options of `gridtally` itself may also follow any of its commands, and are shown only once."
    ]
    for name, program in programs.items():
        parts += help_sections(click.Context(program, info_name=name, terminal_width=110))
    return page("Commands", "the help texts of the commands", parts)


def help_sections(context: click.Context) -> Iterator[str]:
    command = copy.copy(context.command)
    if context.parent:
        shared = [option.opts for option in context.find_root().command.params]
        command.params = [option for option in command.params if option.opts not in shared]
    command.add_help_option = False
    yield f"{'###' if context.parent else '##'} {context.command_path}"
    yield f"```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from help_sections(click.Context(command.get_command(context, name), context, name))


def keys_page(title: str, introduction: str, model: type) -> str:
    """One table for the plain keys of a YAML file, and one for each of its sections."""
    # The list lets a plain dataclass, as the probe has, take pydantic's option for docstrings.
    schema = TypeAdapter(list[model], config=ConfigDict(use_attribute_docstrings=True)).json_schema()
    rows = list(key_rows("", schema["items"], schema["$defs"]))
    sections = {re.split(r"[.\[]", row[0])[0] for row in rows if "." in row[0]}
    tables: dict[str, list[str]] = {"": []}
    for key, *cells in rows:
        section = re.split(r"[.\[]", key)[0]
        line = " | ".join(cell.replace("|", r"\|") for cell in [f"`{key}`", *cells])
        tables.setdefault(section if section in sections else "", []).append(f"| {line} |")
    parts = [
        introduction,
        "In a key, `[]` stands for an item of a list, and `NAME` for a name of your choice.",
    ]
    for section, lines in tables.items():
        parts += [
            section and f"## {section}",
            "\n".join(["| Key | Value | Default | Meaning |", "|---" * 4 + "|", *lines]),
        ]
    return page(title, "the docstrings of the file's keys", parts)


def key_rows(path: str, schema: Schema, definitions: Schema) -> Iterator[tuple[str, str, str, str]]:
    schema = resolved(schema, definitions)
    if "items" in schema:
        yield from key_rows(f"{path}[]", schema["items"], definitions)
    elif values := mapping_values(schema):
        yield from key_rows(f"{path}.NAME", values, definitions)
    for name, field in schema.get("properties", {}).items():
        key = f"{path}.{name}".removeprefix(".")
        default = "required" if name in schema.get("required", ()) else default_text(field.get("default"))
        yield key, value_text(field, definitions), default, " ".join(field.get("description", "").split())
        yield from key_rows(key, field, definitions)


def resolved(schema: Schema, definitions: Schema) -> Schema:
    """Follows a reference, and takes the first choice of a union: the others are null or other spellings."""
    if "anyOf" in schema:
        return schema | resolved(schema["anyOf"][0], definitions)
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def mapping_values(schema: Schema) -> Schema | None:
    return schema.get("additionalProperties") or next(
        iter(schema.get("patternProperties", {}).values()), None
    )


def value_text(schema: Schema, definitions: Schema) -> str:
    schema = resolved(schema, definitions)
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"])
    if "items" in schema:
        kind = f"list ({value_text(schema['items'], definitions)})"
    elif values := mapping_values(schema):
        kind = f"mapping ({value_text(values, definitions)})"
    elif "properties" in schema:
        kind = "section"
    elif schema["type"] == "number":
        return "number"  # Pydantic's schema of a decimal gives its type's bounds, and not the key's.
    else:
        kind = schema.get("format") or TYPES.get(schema["type"], schema["type"])
    return ", ".join([kind, *(f"{words} {schema[key]:,}" for key, words in LIMITS.items() if key in schema)])


def default_text(default: Any) -> str:
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    return "`" + json.dumps(default).replace('"', "") + "`"


def rpcs_page(protos: list[Path]) -> str:
    comment = r"((?:^ *//.*\n)*)"
    parts = ["[Calling the service](api.md) covers statuses, paging and limits."]
    for proto in protos:
        text = proto.read_text()
        for about, service, body in re.findall(comment + r"service (\w+) \{\n((?s:.*?))^\}", text, re.M):
            parts += [f"## {service}", uncommented(about), uncommented(re.match(comment, text, re.M)[1])]
            parts.append(f"Its messages are in [{proto.name}](../../proto/gridtally/v1/{proto.name}).")
            rpcs = re.findall(comment + r" *rpc (\w+)\(.*?\)\s+returns \((stream)?", body, re.M)
            rows = [
                f"| `{name}`{stream and ' (a stream)'} | {uncommented(note)} |" for note, name, stream in rpcs
            ]
            parts.append("\n".join(["| RPC | Notes |", "|---|---|", *rows]))
    return page("RPCs", "the comments in the `.proto` files", parts)


def uncommented(comment: str) -> str:
    return " ".join(re.sub(r"^ *//", "", comment, flags=re.M).split()).replace("*_", r"\*_")
