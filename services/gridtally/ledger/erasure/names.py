"""Finding a person in an author, a text or a file's name, without taking another's login for theirs."""

import re
from collections.abc import Callable
from dataclasses import dataclass

LOOK_AROUND = 40
"""In characters on either side of a login: how far to look for a longer one."""


def whole_word(login: str) -> re.Pattern[str]:
    """Not within a longer login such as `ann.lee`. A sentence's final dot is no part of a login."""
    return re.compile(rf"(?<![\w-])(?<!\w[.@+]){re.escape(login)}(?![\w-]|[.@+]\w)")


def dotted_part(login: str) -> re.Pattern[str]:
    """For a job that is known to be the person's, in which `physics.ann` and `ann@host` mean them."""
    return re.compile(rf"(?<![\w-]){re.escape(login)}(?![\w-])")


@dataclass(frozen=True)
class Person:
    """One who is exported or erased."""

    login: str
    pseudonym: str
    is_login: Callable[[str], bool] = lambda _: False
    """Whether the books know somebody by that name."""
    details: frozenset[str] = frozenset()
    """Every name and address that the registry has had for them."""
    token_names: frozenset[str] = frozenset()

    def out_of_author(self, author: str) -> str:
        """An author is a login or a token's name, or both as `login (token)`."""
        # A plain name such as `laptop` may be that of another's token too.
        own = {self.login, *(name for name in self.token_names if self.login.lower() in name.lower())}
        own |= self.details & self.token_names
        if author in own:
            return self.pseudonym
        if both := re.fullmatch(r"(.+?) \((.+)\)", author):
            login, token = (self.pseudonym if name in own else name for name in both.groups())
            return f"{login} ({token})"
        return author

    def out_of_text(self, text: str) -> str:
        for detail in sorted(self.details, key=lambda detail: (-len(detail), detail)):
            pattern = re.compile(whole_word(detail).pattern, re.IGNORECASE if "@" in detail else 0)
            if pattern.search(text) and (" " in detail or not self.is_login(detail)):
                text = pattern.sub(self.pseudonym, text)
        return whole_word(self.login).sub(self.pseudonym, text)

    def out_of_row(self, row: str) -> str:
        """A scheduler's text for one job."""
        return self._replaced(dotted_part(self.login), row) if whole_word(self.login).search(row) else row

    def out_of_path(self, path: str) -> str:
        """As in `ann_jobs.sacct`, `jobs-ann.sacct` and `ann.sacct`."""
        return self._replaced(re.compile(rf"(?<![^\W_]){re.escape(self.login)}(?![^\W_])"), path)

    def _replaced(self, pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda match: match[0] if self._is_anothers(match) else self.pseudonym, text)

    def _is_anothers(self, match: re.Match[str]) -> bool:
        """Whether the match is part of a longer login that the books know."""
        before = match.string[max(match.start() - LOOK_AROUND, 0) : match.start()]
        after = match.string[match.end() : match.end() + LOOK_AROUND]
        before, after = re.split(r"[^\w.@+-]", before)[-1], re.split(r"[^\w.@+-]", after)[0]
        heads = {"", *(before[part.start() :] for part in re.finditer(r"[^\W_]+", before))}
        tails = {"", *(after[: part.end()] for part in re.finditer(r"[^\W_]+", after))}
        return any(self.is_login(head + match[0] + tail) for head in heads for tail in tails if head or tail)
