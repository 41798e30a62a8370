"""The options that narrow usage and jobs beyond a selection."""

import functools
from typing import Any

import click

from gridtally.cli.options import Command, comma_separated, with_options
from gridtally_probe.wire.query_pb2 import Filter

_NAMED = {
    "account": "Only this scheduler account",
    "partition": "Only this partition",
    "qos": "Only this QOS",
    "state": "Only jobs in this state, such as FAILED",
    "group": "Only this group",
    "experiment": "Only this experiment",
}


def filter_options(command: Command) -> Command:
    """The command receives these options as one list, `filters`."""

    @functools.wraps(command)
    def filtering(*args: Any, label: tuple[str, ...], **values: Any) -> Any:
        filters = [Filter(dimension=name, values=values.pop(name)) for name in _NAMED]
        for text in label:
            name, equals, value = text.partition("=")
            if not (equals and any(map(str.isalnum, name))):
                raise click.BadParameter("write it as NAME=VALUE, such as funder=ERC", param_hint="--label")
            filters.append(Filter(dimension=f"label.{name}", values=[value.strip()]))
        return command(*args, filters=[listed for listed in filters if listed.values], **values)

    options = [
        click.option(
            f"--{name}",
            multiple=True,
            metavar="NAME",
            callback=comma_separated if name in ("partition", "qos", "state") else None,
            help=f"{text}; may be repeated.",
        )
        for name, text in _NAMED.items()
    ]
    options.append(
        click.option("--label", multiple=True, metavar="NAME=VALUE", help="Only projects with this label.")
    )
    return with_options(filtering, options)
