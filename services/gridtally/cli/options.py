"""Options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import click

from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
from gridtally_probe.wire.query_pb2 import Selection

Command = Callable[..., Any]

_FILTERS = {
    "site": "sites",
    "cluster": "clusters",
    "project": "projects",
    "user": "users",
    "category": "categories",
}


class _Date(click.ParamType):
    name = "date"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            if (day := date.fromisoformat(value)).year < 1970:
                self.fail(f"{value} is before 1970", param, ctx)
            return day.isoformat()
        except ValueError:
            from gridtally.values.parsing import (
                parse_date,  # It loads pydantic, which most calls can do without.
            )
        try:
            return parse_date(value).isoformat()
        except ValueError as error:
            self.fail(str(error), param, ctx)


DATE = _Date()


class Parsed(click.ParamType):
    """What `parse` refuses is wrong usage, and is told in its words."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except (ValueError, InputError) as error:
            self.fail(printable(str(error)), param, ctx)


def comma_separated(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not all(value.strip(", ") for value in values):
        raise click.BadParameter("it is empty")
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


def selection_options(*filters: str, dates: bool = True) -> Callable[[Command], Command]:
    """The command gets one `selection`. Without names, every filter is offered."""
    names = filters or tuple(_FILTERS)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def selecting(*args: Any, **given: Any) -> Any:
            selection = Selection(**{_FILTERS[name]: given.pop(name) for name in names})
            if dates:
                selection.from_date, selection.to_date = (
                    given.pop("from_date") or "",
                    given.pop("to_date") or "",
                )
                if "" < selection.to_date < selection.from_date:
                    raise click.UsageError("--to is before --from")
            return command(*args, selection=selection, **given)

        options = [
            click.option(
                f"--{name}", multiple=True, metavar="NAME", help=f"Only this {name}; may be repeated."
            )
            for name in names
        ]
        if dates:
            options.append(click.option("--from", "from_date", type=DATE, help="The first day."))
            options.append(click.option("--to", "to_date", type=DATE, help="The last day."))
        return with_options(selecting, options)

    return decorate


def with_options(command: Command, options: Sequence[Callable[[Any], Any]]) -> Command:
    return functools.reduce(lambda inner, option: option(inner), reversed(options), command)
