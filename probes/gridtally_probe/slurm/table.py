"""The lines of `sacct -P` to readings. A row runs over several lines when a name holds a line break."""

import logging
from collections.abc import Generator, Iterable, Iterator

from gridtally_probe.reading import NotARun, Reading
from gridtally_probe.slurm import columns, runaway
from gridtally_probe.slurm.layout import Layout
from gridtally_probe.slurm.text import MAX_LINE, Unended
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_LINES_IN_ROW = 1000

log = logging.getLogger(__name__)


class Table:
    def __init__(self, layout: Layout, name: str, *, cap_overdue: bool = True) -> None:
        self._layout = layout
        self._name = name
        self._cap_overdue = cap_overdue
        self._broken: list[str] = []
        """The lines so far of a row that stops short within a text."""
        self._broken_at = 0
        self._after_row = False

    def read(self, lines: Iterable[str], first_number: int = 1) -> Iterator[Reading]:
        numbered = enumerate(lines, first_number)
        while (yield from self._read_until_new_header(numbered)):
            pass
        yield from self._give_up()

    def _read_until_new_header(self, numbered: Iterator[tuple[int, str]]) -> Generator[Reading, None, bool]:
        layout, broken = self._layout, self._broken
        read, delimiter, width, spreadsheet = (
            layout.rows.read,
            layout.delimiter,
            layout.width,
            layout.spreadsheet,
        )
        for number, line in numbered:
            fields = layout.split(line) if spreadsheet else line.split(delimiter)
            if len(fields) == width and not broken and type(line) is str and len(line) <= MAX_LINE:
                try:
                    reading = read(fields)
                except ValueError:
                    pass
                else:
                    self._after_row = True
                    yield (
                        reading
                        if isinstance(reading, NotARun) or reading.finished
                        else self._checked(reading)
                    )
                    continue
            yield from self._read_odd(number, line)
            if self._layout is not layout:
                return True
        return False

    def _read_odd(self, number: int, line: str) -> Iterator[Reading]:
        layout = self._layout
        if self._broken:
            alone = self._attempt(line)
            if isinstance(alone, str) and not columns.header(line, layout.delimiter):
                yield from self._extend(number, line)
                return
            yield from self._give_up()
            if isinstance(alone, UsageRecord):
                alone.flags.append("after-broken-row")  # It may be the rest of that row's name.
                self._after_row = True
                yield self._checked(alone)
                return
        if not line.replace(layout.delimiter, "").strip(' \t\r"\ufeff\x1a'):
            return
        reading = self._attempt(line)
        if not isinstance(reading, str):
            self._after_row = True
            yield self._checked(reading)
        elif found := columns.header(line, layout.delimiter):
            yield from self._change_columns(number, line, found[0])
        elif self._stops_in_text(line) and (layout.resembles_row(line) or not self._continues(line)):
            self._broken.append(line)
            self._broken_at = number
        elif not self._continues(line):
            self._after_row = False
            yield layout.reject(line, f"{self._name}:{number}", reading)

    def _continues(self, line: str) -> bool:
        """The line is more of the text that ends the row before it."""
        return self._after_row and self._layout.open_ended and not self._layout.resembles_row(line)

    def _stops_in_text(self, text: str) -> bool:
        layout = self._layout
        last = len(layout.split(text)) - 1
        return (
            bool(layout.free)
            and last >= layout.free[0]
            and not isinstance(text, Unended)
            and last < layout.width - 1
        )

    def _extend(self, number: int, line: str) -> Iterator[Reading]:
        self._broken.append(line)
        text = "\n".join(self._broken)
        if isinstance(line, Unended):
            text = Unended(text)
        if self._stops_in_text(text) and len(self._broken) < MAX_LINES_IN_ROW and len(text) < MAX_LINE // 16:
            return
        reading = self._attempt(text)
        if isinstance(reading, str):
            yield from self._give_up(reading)
        else:
            self._broken.clear()
            self._after_row = True
            yield self._checked(reading)

    def _give_up(self, reason: str = "the row stops short") -> Iterator[Reading]:
        """Sets the broken row aside, apart from any other that was taken for the rest of it."""
        rows: list[tuple[int, list[str]]] = []
        for number, line in enumerate(self._broken, self._broken_at):
            if not rows or self._layout.resembles_row(line):
                rows.append((number, []))
            rows[-1][1].append(line)
        for number, lines in rows:
            text = lines[0] if len(lines) == 1 else "\n".join(lines)
            own = self._attempt(text)
            yield self._layout.reject(text, f"{self._name}:{number}", own if isinstance(own, str) else reason)
        self._broken.clear()
        self._after_row = False

    def _change_columns(self, number: int, line: str, names: list[str]) -> Iterator[Reading]:
        self._after_row = False
        if names == self._layout.columns:
            return
        place = f"{self._name}:{number}"
        if lacking := columns.missing(names):
            yield self._layout.reject(line, place, f"a new header lacks the columns {', '.join(lacking)}")
            return
        if self._layout.free:
            log.warning(
                "%s: the columns change here. Check that this header is not part of a job's name.", place
            )
        self._layout = Layout(names, self._layout.delimiter, self._layout.options)

    def _attempt(self, text: str) -> UsageRecord | NotARun | str:
        """The reading, or why there is none."""
        try:
            return self._layout.read(text)
        except ValueError as error:
            return str(error)

    def _checked(self, reading: UsageRecord | NotARun) -> Reading:
        if self._cap_overdue and isinstance(reading, UsageRecord) and not reading.finished:
            runaway.cap_if_overdue(reading)
        return reading
