"""Reads AUDITOR records, from a JSON list or one after another."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import BinaryIO, TypeVar

import msgspec

from gridtally.exchange.feeds.incoming import drafts
from gridtally.exchange.feeds.settings import AuditorNames
from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun, Reading, ReadOptions

_OPENING = re.compile(
    rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"(?:record_id|meta|components|start_time|stop_time|runtime)"\s*:'
)
_BETWEEN = re.compile(r"[\s,\[\]]*")
_FIRST_KEY = re.compile(r'\{\s*("\w{1,20}")')
_DECODER = json.JSONDecoder()
V = TypeVar("V")


class _Score(msgspec.Struct):
    name: str
    value: float


class _Component(msgspec.Struct):
    name: str
    amount: int
    scores: list[_Score] | None = None


class _Record(msgspec.Struct):
    record_id: str
    start_time: str
    stop_time: str | None = None
    meta: dict[str, list[str]] | None = None
    components: list[_Component] | None = None


@dataclass(frozen=True)
class AuditorReader:
    names: AuditorNames

    def recognises(self, head: bytes, options: ReadOptions) -> bool:
        # Slurm's JSON opens with `meta` too.
        return bool(_OPENING.match(head)) and (b'"record_id"' in head or b'"components"' in head)

    def read(self, stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
        for line, text, value in _values(stream, name):
            content = text.encode(errors="surrogateescape")
            yield drafts.reading("auditor", options, f"{name}:{line}", content, partial(self._fill, value))

    def _fill(self, value: object, draft: drafts.Draft) -> NotARun | None:
        if isinstance(value, ValueError):
            raise ValueError(f"not valid JSON: {getattr(value, 'msg', 'a number is too long')}")
        record, names = msgspec.convert(value, _Record, strict=False), self.names
        meta = {key.lower(): values[0] for key, values in (record.meta or {}).items() if values}
        components = {component.name.lower(): component for component in record.components or ()}

        def text(spellings: Sequence[str]) -> str:
            return _named(meta, spellings) or ""

        def amount(spellings: Sequence[str]) -> int | None:
            return component.amount if (component := _named(components, spellings)) else None

        start = drafts.required("start_time", drafts.moment("start_time", record.start_time))
        draft.identify(record.record_id, text(names.site), text(names.cluster), start)
        end = drafts.moment("stop_time", record.stop_time or "")
        if end is None:
            return NotARun("still running")
        cores = _named(components, names.cpus)
        if not cores:
            raise ValueError(f"it has no component {names.cpus[0]}: name yours in `feeds.auditor.cpus`")
        draft.name(user=text(names.user), project=text(names.project), partition=text(names.partition))
        draft.run(start, end, end - start)
        draft.hold(cores.amount, amount(names.gpus), amount(names.nodes))
        draft.attempt.allocated.memory_mib = amount(names.memory_mib) or 0
        if (used := amount(names.cpu_time)) is not None:
            draft.used(Decimal(used) / (1 if names.cpu_time_unit == "seconds" else 1000))
        scores = [score for score in cores.scores or () if 0 < score.value < 10**9]
        if best := max(scores, key=lambda score: score.name.lower() == "hepscore23", default=None):
            draft.scored(best.name, Decimal(str(best.value)))
        draft.detail(meta)
        return None


def _named(values: Mapping[str, V], spellings: Sequence[str]) -> V | None:
    return next((values[name.lower()] for name in spellings if name.lower() in values), None)


def _values(stream: BinaryIO, name: str) -> Iterator[tuple[int, str, object]]:
    """Yields the line number, text and value of every record. The value of a damaged one is its error."""
    source = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    text, at, line, lists = "", 0, 1, 0
    opening: re.Pattern[str] | None = None
    while True:
        if len(text) - at <= drafts.MAX_RECORD_BYTES and (more := source.read(drafts.MAX_RECORD_BYTES)):
            text, at = text[at:] + more, 0
            continue
        if gap := (between := _BETWEEN.match(text, at)) and between[0]:
            at, line, lists = at + len(gap), line + gap.count("\n"), lists + gap.count("[") - gap.count("]")
            continue
        if at == len(text):
            break
        if not opening and (key := _FIRST_KEY.match(text, at)):
            opening = re.compile(r"\{\s*" + key[1])
        try:
            value, end = _DECODER.raw_decode(text, at)
        except RecursionError:
            raise InputError(f"{name}:{line}: the JSON is nested about 1,000 deep or more") from None
        except ValueError as error:
            # A writer starts every record with one key. No name can imitate that: its quotes are escaped.
            following = opening and opening.search(text, at + 1)
            value, end = error, following.start() if following else len(text)
            lists = lists if following else 0
        if end - at > drafts.MAX_RECORD_BYTES:
            raise InputError(f"{name}:{line}: {drafts.TOO_LARGE}")
        yield line, text[at:end], value
        at, line = end, line + text.count("\n", at, end)
    if lists > 0:
        raise InputError(f"{name}:{line}: the JSON ends before its list is closed: is it cut short?")
