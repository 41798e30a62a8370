"""Finds a person in an author, a text or a file's name, without mistaking another login for theirs."""

import re
from collections.abc import Callable
from dataclasses import dataclass

LOOK_AROUND = 40
"""So many characters on either side of a login are searched for a longer login that contains it."""


def whole_word(login: str) -> re.Pattern[str]:
    """Matches the login, but not within a longer one such as `ann.lee`. A full stop may follow it."""
    return re.compile(rf"(?<![\w-])(?<!\w[.@+]){re.escape(login)}(?![\w-]|[.@+]\w)")


def dotted_part(login: str) -> re.Pattern[str]:
    """Also matches `physics.ann` and `ann@host`. Use it for a job that is known to be the person's."""
    return re.compile(rf"(?<![\w-]){re.escape(login)}(?![\w-])")


@dataclass(frozen=True)
class Person:
    """This is a person whose data is exported or erased."""

    login: str
    pseudonym: str
    is_login: Callable[[str], bool] = lambda _: False
    """This says whether the books know somebody by that login."""
    details: frozenset[str] = frozenset()
    """These are all the names and email addresses that the registry has had for the person."""
    token_names: frozenset[str] = frozenset()

    def out_of_author(self, author: str) -> str:
        """An author is a login or a token's name, or both as `login (token)`."""
        # A plain name such as `laptop` may be that of another's token too.
        their_names = {self.login, *(name for name in self.token_names if self.login.lower() in name.lower())}
        their_names |= self.details & self.token_names
        if author in their_names:
            return self.pseudonym
        if both := re.fullmatch(r"(.+?) \((.+)\)", author):
            login, token = (self.pseudonym if name in their_names else name for name in both.groups())
            return f"{login} ({token})"
        return author

    def out_of_text(self, text: str) -> str:
        for detail in sorted(self.details, key=lambda detail: (-len(detail), detail)):
            pattern = re.compile(whole_word(detail).pattern, re.IGNORECASE if "@" in detail else 0)
            if pattern.search(text) and (" " in detail or not self.is_login(detail)):
                text = pattern.sub(self.pseudonym, text)
        return whole_word(self.login).sub(self.pseudonym, text)

    def out_of_row(self, row: str) -> str:
        """Takes the login out of the text that a scheduler printed for one job."""
        return self._replaced(dotted_part(self.login), row) if whole_word(self.login).search(row) else row

    def out_of_path(self, path: str) -> str:
        """Takes the login out of file names such as `ann_jobs.sacct`, `jobs-ann.sacct` and `ann.sacct`."""
        return self._replaced(re.compile(rf"(?<![^\W_]){re.escape(self.login)}(?![^\W_])"), path)

    def _replaced(self, pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda match: match[0] if self._is_anothers(match) else self.pseudonym, text)

    def _is_anothers(self, match: re.Match[str]) -> bool:
        """Says whether the match is part of a longer login that the books know."""
        before = match.string[max(match.start() - LOOK_AROUND, 0) : match.start()]
        after = match.string[match.end() : match.end() + LOOK_AROUND]
        before, after = re.split(r"[^\w.@+-]", before)[-1], re.split(r"[^\w.@+-]", after)[0]
        heads = {"", *(before[part.start() :] for part in re.finditer(r"[^\W_]+", before))}
        tails = {"", *(after[: part.end()] for part in re.finditer(r"[^\W_]+", after))}
        return any(self.is_login(head + match[0] + tail) for head in heads for tail in tails if head or tail)
