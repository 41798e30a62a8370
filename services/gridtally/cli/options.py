"""Options that several commands share."""

import functools
from collections.abc import Callable
from datetime import date
from typing import Any, cast

import click

from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
from gridtally_probe.wire.query_pb2 import Selection

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_FILTERS = {
    "site": "sites",
    "cluster": "clusters",
    "project": "projects",
    "user": "users",
    "category": "categories",
}


class Parsed(click.ParamType):
    """Reads an option with a function, and reports that function's errors as wrong usage."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except (ValueError, InputError) as error:
            self.fail(printable(str(error)), param, ctx)


def _iso_date(text: str) -> str:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        from gridtally.values.parsing import parse_date  # Most calls can do without loading pydantic.

        day = parse_date(text)
    if day.year < 1970:
        raise ValueError(f"{text} is before 1970")
    return day.isoformat()


DATE = Parsed("date", _iso_date)


def comma_separated(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not all(value.strip(", ") for value in values):
        raise click.BadParameter("it is empty")
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


def option_group(
    *options: Decorator, gather: Callable[[dict[str, Any]], dict[str, Any]] = lambda values: {}
) -> Decorator:
    """Joins options into one decorator. `gather` takes their values out, and returns what replaces them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**values: Any) -> Any:
            gathered = gather(values)
            return command(**values, **gathered)

        return functools.reduce(
            lambda inner, option: option(inner), reversed(options), cast(Command, gathering)
        )

    return decorate


def selection_options(*filters: str, dates: bool = True) -> Decorator:
    """Adds the named filters, or all of them. The command receives them as one `selection`."""
    names = filters or tuple(_FILTERS)

    def gather(values: dict[str, Any]) -> dict[str, Any]:
        selection = Selection(**{_FILTERS[name]: values.pop(name) for name in names})
        if dates:
            selection.from_date = values.pop("from_date") or ""
            selection.to_date = values.pop("to_date") or ""
            if "" < selection.to_date < selection.from_date:
                raise click.UsageError("--to is before --from")
        return {"selection": selection}

    options = [
        click.option(f"--{name}", multiple=True, metavar="NAME", help=f"Only this {name}; may be repeated.")
        for name in names
    ]
    if dates:
        options.append(click.option("--from", "from_date", type=DATE, help="The first day to include."))
        options.append(click.option("--to", "to_date", type=DATE, help="The last day to include."))
    return option_group(*options, gather=gather)
