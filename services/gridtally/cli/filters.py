"""The options that narrow usage and jobs beyond a selection."""

from typing import Any

import click

from gridtally.cli.options import Decorator, comma_separated, option_group
from gridtally_probe.wire.query_pb2 import Filter

_NAMED = {
    "account": "Only this scheduler account",
    "partition": "Only this partition",
    "qos": "Only this QOS",
    "state": "Only jobs in this state, such as FAILED",
    "group": "Only this group",
    "experiment": "Only this experiment",
}


def _filters(values: dict[str, Any]) -> dict[str, Any]:
    filters = [Filter(dimension=name, values=values.pop(name)) for name in _NAMED if name in values]
    for text in values.pop("label"):
        name, equals, value = text.partition("=")
        if not (equals and any(map(str.isalnum, name))):
            raise click.BadParameter("write it as NAME=VALUE, such as funder=ERC", param_hint="--label")
        filters.append(Filter(dimension=f"label.{name}", values=[value.strip()]))
    return {"filters": [listed for listed in filters if listed.values]}


def _option(name: str, text: str) -> Decorator:
    split = comma_separated if name in ("partition", "qos", "state") else None
    return click.option(
        f"--{name}", multiple=True, metavar="NAME", callback=split, help=f"{text}; may be repeated."
    )


def _filter_options(*names: str) -> Decorator:
    return option_group(
        *(_option(name, _NAMED[name]) for name in names),
        click.option("--label", multiple=True, metavar="NAME=VALUE", help="Only projects with this label."),
        gather=_filters,
    )


filter_options = _filter_options(*_NAMED)
affiliation_options = _filter_options("group", "experiment")
