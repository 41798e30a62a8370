"""The pattern that finds the lines of wanted attributes. Most of an ad is of no use to accounting."""

import re
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix

_SPLIT_FORKS = 3
"""Each of these doubles the size of the pattern."""


@lru_cache(maxsize=16)
def picker(*names: str) -> re.Pattern[str]:
    """Matches a line break, one of these names in any letter case, and its value."""
    tree = _tree(sorted({name.lower() for name in names}), _SPLIT_FORKS)
    return re.compile(rf"\n({tree}) *+= *+(.*+)", re.ASCII)


def _tree(names: list[str], split_forks: int) -> str:
    """Sorted names as a tree, so that a line that is not wanted fails within a letter or two.

    `re` passes over a branch quickest if it starts with a literal, so at the first forks each case of
    a letter has its own. A pattern that simply ignores case is half as fast.
    """
    stem = commonprefix(names)  # noqa: RUF071 (these are no paths)
    branches = []
    for letter, group in groupby((name[len(stem) :] for name in names if name != stem), lambda rest: rest[0]):
        tree = _tree([rest[1:] for rest in group], split_forks - 1)
        cases = sorted({letter, letter.upper()})
        branches += [case + tree for case in cases] if split_forks > 0 else [f"[{''.join(cases)}]{tree}"]
    # Names start with a capital.
    fork = "|".join(sorted(branches) + [""] * (stem in names))
    return (stem and f"(?i:{stem})") + (fork and f"(?:{fork})")
