"""Reads what a committee says of its projects. It may name a leader by login, name or e-mail address."""

import re
from collections.abc import Sequence

from more_itertools import map_reduce

from gridtally.ledger.site.registry import MemberPeriod, Registry
from gridtally.people.registry.rules.tables import TableRow, from_rows

_PLAIN_LOGIN = re.compile(r"[a-z_][a-z0-9_.-]{0,99}")
_NOBODY = ("-", "n/a", "none", "tbd", "tba")


def described_projects(rows: Sequence[TableRow], known: Registry) -> tuple[Registry, list[str]]:
    """Returns the projects, and a warning for each leader who cannot be identified."""
    logins = set(known.users).union(*(project.logins for project in known.projects.values()))
    spellings = [(login, login) for login in logins]
    spellings += [
        (text, login) for login, user in known.users.items() for text in (user.name, user.email) if text
    ]
    logins_by_words = map_reduce(spellings, lambda pair: _words(pair[0]), lambda pair: pair[1], set)
    registry = from_rows(
        row._replace(cells={name: cell for name, cell in row.cells.items() if name != "leaders"})
        for row in rows
    )
    warnings = []
    for row in rows:
        leaders: set[str] = set()
        for part in filter(None, map(str.strip, row.cells.get("leaders", "").split(";"))):
            # A comma may separate two people, or the surname of one.
            for text in [part] if _words(part) in logins_by_words else re.split(r"\s*,\s*", part):
                matching = {text} if text in logins else logins_by_words.get(_words(text), set())
                if text.lower() in _NOBODY:
                    continue
                if len(matching) == 1 or (not matching and _PLAIN_LOGIN.fullmatch(text)):
                    leaders |= matching or {text}
                else:
                    warnings.append(f"{row.place}: the leader {text[:100]!r} is left out: give their login")
        # Leaders who are listed like this do not close a project whose members only the scheduler knows.
        periods = tuple(MemberPeriod(login=login, role="leader") for login in sorted(leaders))
        project = registry.projects[name := row.cells["project"]]
        registry.projects[name] = project.model_copy(update={"memberships": periods or project.memberships})
    return registry, warnings


def _words(text: str) -> tuple[str, ...]:
    """Returns the same for `Prof. Ann Lee` and `LEE, Ann`."""
    return tuple(sorted(set(re.findall(r"[^\s,]+", text.casefold())) - {"dr", "dr.", "prof", "prof."}))
