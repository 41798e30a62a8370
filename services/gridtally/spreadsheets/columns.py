"""Recognises the columns of a table under the many names that people give them."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gridtally_probe.errors import InputError

MAX_ROWS = 200_000
LABEL = "label."
HOURS = "hours."
"""A column's name may be one of these, followed by the name of a label or of a category."""


class HeaderError(InputError):
    """The table's header does not fit the layout."""


class Layout(NamedTuple):
    kind: str
    columns: Mapping[str, str]
    """This maps each column to its other names, separated by spaces and with the likeliest first."""
    required: Sequence[str]
    unused: Sequence[str] = ()
    """These columns are ignored without a warning."""
    open_columns: Callable[[str], str | None] = lambda _: None
    """This names the column for a title that no fixed list can foresee, such as a label's."""
    storage_columns: Sequence[str] = ()
    """People count storage in several units, so these columns must name theirs in the title or the cell."""
    max_rows: int = MAX_ROWS


class Header(NamedTuple):
    layout: Layout
    titles: Sequence[str]
    places: Mapping[str, int]
    """This maps each recognised column to its position in a row."""

    @property
    def missing(self) -> list[str]:
        return [name for name in self.layout.required if name not in self.places]

    @property
    def ignored(self) -> list[str]:
        taken, unused = set(self.places.values()), {squeezed(name) for name in self.layout.unused}
        return [
            title
            for index, title in enumerate(self.titles)
            if title and index not in taken and squeezed(title) not in unused
        ]

    def check(self, place: str) -> list[str]:
        """Returns warnings of ignored columns. It raises if a column is missing, misspelt or repeated."""
        titles = [self.layout.open_columns(title) or squeezed(title) for title in self.titles]
        for index in self.places.values():
            if titles.count(titles[index]) > 1:
                raise HeaderError(f"{place}: the column {self.titles[index]!r} appears twice")
        absent = [name for name in self.layout.columns if name not in self.places]
        for title in self.ignored:
            if close := difflib.get_close_matches(title[:100].lower(), absent, n=1, cutoff=0.85):
                raise HeaderError(f"{place}: unknown column {title!r}; did you mean {close[0]}?")
        if self.missing:
            raise HeaderError(
                f"{place}: a table of {self.layout.kind} needs the column {' and '.join(self.missing)}; "
                f"this one has {', '.join(filter(None, self.titles))[:200]}"
            )
        hint = "; --label COLUMN keeps one as a label" if "labels" in self.layout.columns else ""
        return [f"{place}: not read: {', '.join(self.ignored)[:200]}{hint}"] if self.ignored else []


def squeezed(title: str) -> str:
    """Drops case, punctuation and brackets, so that `Start date (UTC)` and `start_date` are the same."""
    return re.sub(r"\([^()]*\)|\[[^][]*\]|[\W_]", "", title[:100].casefold())


def match(layout: Layout, titles: Sequence[str]) -> Header:
    """Matches titles to the layout's columns in order, so `name` is the login only if nothing else is."""
    opened = {index: column for index, title in enumerate(titles) if (column := layout.open_columns(title))}
    free = {
        squeezed(title): index for index, title in reversed(list(enumerate(titles))) if index not in opened
    }
    places = {}
    for column, others in layout.columns.items():
        title_key = next((name for name in map(squeezed, (column, *others.split())) if name in free), None)
        if title_key:
            places[column] = free.pop(title_key)
    return Header(layout, titles, places | {column: index for index, column in opened.items()})


_USUAL_LABELS = {
    "funder": "funder fundingbody fundingagency fundingsource sponsor",
    "field": "field researchfield scientificfield fieldofscience discipline",
    "cost_centre": "costcentre costcenter",
    "institution": "institution institute",
    "organisation": "organisation organization",
    "department": "department",
}


def label_column(title: str, chosen: Sequence[str] = ()) -> str | None:
    """Returns the column for `label.NAME`, for a title that the user chose, and for a few usual titles.

    No other column becomes a label, as it may hold what a project's members should not read.
    """
    bare = squeezed(title)
    if usual := next((name for name, others in _USUAL_LABELS.items() if bare in others.split()), None):
        return LABEL + usual
    words = re.findall(r"[^\W_]+", title[:100].lower())
    if words[1:] and words[0] == "label":
        return LABEL + "_".join(words[1:])
    return LABEL + "_".join(words) if bare and bare in map(squeezed, chosen) else None


_PROJECT = "project_name project_code account account_name project_id"
_LOGIN = "user username user_login login_name user_id"
_LEADER = "leader pi_login leader_login pi principal_investigator project_leader manager lead"
_ADMINISTRATOR = "administrator admin admins"
_GROUP = "group_name unix_group team"
_EXPERIMENT = "experiment_name collaboration vo"
_TITLE = "description full_name long_name name"
_FROM = "start start_date valid_from from_date date_from begin begins starts since first_day start_time"
_TO = "end end_date valid_to to_date date_to until valid_until ends expires expiry expiry_date last_day"
_SCORES = {"score": "benchmark score_per_core hs06 hs23 hepscore", "from": _FROM, "to": _TO}
_HARDWARE = "hardware_name model node_type type"
_HOST = "host_name physical_host hypervisor node"

GRANTS = Layout(
    "grants",
    {
        "project": _PROJECT,
        "category": "resource resource_type type",
        "hours": "granted_hours hours_granted allocated_hours amount allocation granted",
        "from": _FROM,
        "to": _TO,
        "id": "grant_id grant reference",
        "priority": "",
        "sites": "site",
        "ceiling": "ceiling_percent",
        "transferred_hours": "",
    },
    required=("project", "category", "hours", "from", "to"),
    unused=("remaining_hours", "drawn_hours", "carried_in_hours", "carried_out_hours"),
)

AWARDS = Layout(
    "awards",
    {
        "project": f"project_code code acronym account {_PROJECT}",
        **{name: GRANTS.columns[name] for name in ("from", "to", "id", "priority", "sites", "ceiling")},
        "status": "decision",
        "leaders": f"{_LEADER} pi_email leader_email",
        "title": "project_title project_name name",
        "number": "project_number",
        "group": _GROUP,
        "experiment": _EXPERIMENT,
        "labels": "",
    },
    required=("project", "from", "to"),
)
"""A committee's sheet has a row for each project. Its columns of hours depend on the site's categories."""

_REGISTRY = [
    Layout(
        "users",
        {
            "login": f"{_LOGIN} name",
            "name": "full_name real_name display_name",
            "email": "mail email_address",
            "group": _GROUP,
            "default_project": "default_account default",
            "projects": "project accounts",
        },
        required=["login"],
    ),
    Layout(
        "groups",
        {
            "group": f"{_GROUP} name",
            "title": _TITLE,
            "experiment": _EXPERIMENT,
            "job_defaults": "",
            "administrators": _ADMINISTRATOR,
        },
        required=["group"],
    ),
    Layout(
        "experiments",
        {"experiment": f"{_EXPERIMENT} name", "title": _TITLE, "administrators": _ADMINISTRATOR},
        required=["experiment"],
    ),
    Layout(
        "projects",
        {
            "project": f"{_PROJECT} name",
            "title": f"project_title {_TITLE} project_name",
            "number": "project_number",
            "group": _GROUP,
            "experiment": _EXPERIMENT,
            "leaders": _LEADER,
            "members": "users",
            "job_defaults": "",
            "labels": "",
            # A project's own start and end are no dates of its group, so these have few other names.
            "from": "valid_from",
            "to": "valid_to",
        },
        required=["project"],
        open_columns=label_column,
    ),
    Layout(
        "memberships",
        {
            "project": _PROJECT,
            "login": f"{_LOGIN} member",
            "role": "is_leader leader",
            "from": _FROM,
            "to": _TO,
        },
        required=["project", "login"],
    ),
    Layout(
        "aliases",
        {"alias": "old_name former_name", "project": f"new_name {_PROJECT}", "from": _FROM, "to": _TO},
        required=["alias", "project"],
    ),
    Layout(
        "hosts",
        {
            "hosts": "host host_name host_names nodes node node_list names name",
            "site": "",
            "hardware": _HARDWARE,
            "owner": "owner_group",
            "shared": "",
            **_SCORES,
        },
        required=["hosts"],
    ),
    Layout(
        "hardware",
        {
            "hardware": f"{_HARDWARE} name",
            "cores": "physical_cores",
            "cpus_per_core": "threads_per_core",
            "gpus": "gpu",
            "memory_gib": "memory ram",
            **_SCORES,
        },
        required=["hardware", "cores"],
    ),
    Layout(
        "virtual-machines",
        {
            "vm": "virtual_machine vm_name guest name",
            "host": _HOST,
            "from": _FROM,
            "until": f"to end_time {_TO}",
        },
        required=["vm", "host"],
    ),
]
REGISTRY = {layout.kind: layout for layout in _REGISTRY}
