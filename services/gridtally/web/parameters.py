"""Reads a page's filters from its URL, and makes the URLs of other views of it."""

from collections.abc import Collection
from urllib.parse import urlencode

import flask

from gridtally.ledger.requests import day_from
from gridtally.values.days import day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query

NONE = "(none)"
"""This stands for the empty value, which a URL cannot tell from an unused filter."""
DIMENSIONS = ("account", "partition", "qos", "state", "kind", "owner", "group", "experiment")
_POSITIONS = ("page", "after", "download")
_NOT_FILTERS = (*_POSITIONS, "sort", "by", "name", "id", "days", "period", "year")


class FilterError(InputError):
    """The page shows this error beside the field `name` of its form."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def _role_of(parameter: str) -> str:
    """A table's own parameters may start with its key, as in `refunds.sort`."""
    return parameter.rpartition(".")[2]


class Parameters:
    def text(self, name: str) -> str:
        """Returns a parameter of the query string, or ""."""
        return flask.request.args.get(name, "").strip()

    def names(self, name: str) -> list[str]:
        values = (value.strip() for value in flask.request.args.getlist(name))
        return ["" if value == NONE else value for value in values if value]

    def choice(self, name: str, options: Collection[str], default: str = "") -> str:
        """Returns the chosen option, else `default`, else the first option."""
        chosen = self.text(name) or default or next(iter(options))
        if chosen not in options:
            raise FilterError(name, f"`{name}` is one of {', '.join(options)}, not {chosen[:40]!r}")
        return chosen

    def number(self, name: str, default: int, most: int, least: int = 1) -> int:
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
            raise FilterError(name, f"`{name}` is a whole number from {least} to {most:,}, not {text[:40]!r}")
        return int(text)

    def date(self, name: str) -> str:
        """Returns a parameter as YYYY-MM-DD, however it was typed, or ""."""
        try:
            return day_text(day_from(text, 0)) if (text := self.text(name)) else ""
        except InputError as error:
            raise FilterError(name, str(error)) from None

    def date_or_nothing(self, name: str) -> str:
        try:
            return self.date(name)
        except FilterError:
            return ""

    def selection(self) -> query.Selection:
        """Reads the filters, which have the same names as the command line's flags."""
        first, last = self.date("from"), self.date("to")
        if first and last and last < first:
            raise FilterError("to", f"the period ends ({last}) before it starts ({first})")
        return query.Selection(
            sites=self.names("site"),
            clusters=self.names("cluster"),
            projects=self.names("project"),
            users=self.names("user"),
            categories=self.names("category"),
            from_date=first,
            to_date=last,
        )

    def filters(self) -> list[query.Filter]:
        """Reads the filters that a Selection lacks: those of DIMENSIONS, and `label=NAME=VALUE`."""
        wanted = {name: self.names(name) for name in DIMENSIONS}
        for label in self.names("label"):
            name, is_pair, value = label.partition("=")
            if not (name and is_pair):
                raise FilterError("label", f"a label is written NAME=VALUE, not {label[:40]!r}")
            wanted.setdefault(f"label.{name}", []).append("" if value == NONE else value)
        return [query.Filter(dimension=name, values=values) for name, values in wanted.items() if values]

    def given(self) -> list[tuple[str, str]]:
        """Returns the parameters in force, but for the positions within tables."""
        pairs = flask.request.args.items(multi=True)
        return [(name, text) for name, text in pairs if text.strip() and _role_of(name) not in _POSITIONS]

    def given_filters(self) -> list[tuple[str, str]]:
        return [(name, text) for name, text in self.given() if _role_of(name) not in _NOT_FILTERS]

    def url(self, endpoint: str = "", /, **changes: object) -> str:
        """Returns the URL of this page or another, with changes to its filters. None removes a filter.

        Tables start again on their first page, unless `changes` says otherwise.
        """
        request = flask.request
        variables = {} if endpoint else request.view_args or {}
        path = flask.url_for(endpoint or request.endpoint or "", **variables)
        pairs = [(name, text) for name, text in self.given() if name not in changes]
        for name, value in changes.items():
            values = value if isinstance(value, list) else [value]
            pairs += [(name, str(one)) for one in values if one is not None]
        return f"{path}?{urlencode(pairs)}" if pairs else path

    def url_without(self, name: str, value: str) -> str:
        return self.url(**{name: [text for key, text in self.given() if key == name and text != value]})

    def unfiltered_url(self) -> str:
        return self.url(**dict.fromkeys(name for name, _ in self.given_filters()))
