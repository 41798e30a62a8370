"""Takes jobs one by one from a JSON document of any size, and goes on after a damaged one."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from gridtally_probe.errors import InputError

MAX_JOB = 1 << 26
"""Characters in one job, with its steps."""

JOBS = re.compile(r'"jobs"\s{0,99}:\s{0,99}\[')
# Slurm starts every job with its account. No name can imitate that, as quotes in it are escaped.
_NEXT_JOB = re.compile(r'[^:\s](?=\s{0,99}\{\s{0,99}"account"\s{0,99}:)')
_ERRORS = re.compile(r'"errors"\s{0,99}:\s{0,99}\[\s{0,99}\{')
_LANDMARK = re.compile(f"{JOBS.pattern}|{_NEXT_JOB.pattern}|(?P<errors>{_ERRORS.pattern})")
_BETWEEN = re.compile(r"[\s,]*")
_MARGIN = 400
_DECODER = json.JSONDecoder(strict=False)


class Item(NamedTuple):
    line: int
    text: str
    value: object = None
    fault: str = ""


class JobStream:
    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._chunks, self._name = chunks, name
        self._text = ""
        self._at = 0
        self._line = 1

    def items(self, bare: bool) -> Iterator[Item]:
        """`bare`: the jobs follow one another with no list around them, as from `jq .jobs[]`."""
        in_list = False
        while bare or in_list or self._find_list():
            in_list = not bare
            first = self._peek()
            if not first:
                if in_list:
                    yield Item(self._line, "", fault="the file ends within its list of jobs: it is cut short")
                return
            if first == "]" or (bare and first == "["):
                self._take(self._at + 1)
                in_list = False
                continue
            item = self._item()
            yield item
            if item.fault and not self._peek():
                return

    def _item(self) -> Item:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                return Item(line, self._take(end), value)
            except json.JSONDecodeError as error:
                fault = f"not valid JSON: {error.msg}"
            except (ValueError, RecursionError):
                fault = "the JSON is nested too deeply, or has too long a number"
            if following := _NEXT_JOB.search(self._text, self._at):
                return Item(line, self._take(following.end()), fault=fault)
            if len(self._text) - self._at > MAX_JOB:
                return Item(line, self._take(len(self._text)), fault=f"longer than {MAX_JOB} characters")
            if not self._fill():
                return Item(line, self._take(len(self._text)), fault=f"{fault}. Is the file cut short?")

    def _find_list(self) -> bool:
        while not (found := _LANDMARK.search(self._text, self._at)):
            self._take(max(self._at, len(self._text) - _MARGIN))
            if not self._fill():
                return False
        self._take(found.end())
        if found["errors"]:
            self._fill()
            told = " ".join(self._text[self._at : self._at + _MARGIN].partition("}")[0].split())
            raise InputError(
                f"{self._name}:{self._line}: Slurm reports an error, so jobs may be missing: {told}"
            )
        return True

    def _peek(self) -> str:
        while True:
            if between := _BETWEEN.match(self._text, self._at):
                self._take(between.end())
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _take(self, end: int) -> str:
        taken, self._at = self._text[self._at : end], end
        self._line += taken.count("\n")
        return taken

    def _fill(self) -> bool:
        """Doubles what is in hand, so that a large job is tried only a few times."""
        parts = [self._text[self._at :]]
        wanted = len(parts[0])
        for chunk in self._chunks:
            parts.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1
