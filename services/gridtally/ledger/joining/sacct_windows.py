"""Works out the time that several reports of one Slurm run cover, as `sacct -T` cuts runs to a window."""

from collections.abc import Sequence
from typing import NamedTuple

from gridtally_probe.wire import usage_pb2 as usage

MINUTE, QUARTER_HOUR = 60, 900
CLOCK_CHANGES = (1800, 3600)
BOOT_SECONDS = 3600


class Piece(NamedTuple):
    start: int
    end: int
    wall: int
    finished: bool = True
    is_cut_to_window: bool = False
    guesses: Sequence[usage.Guess] = ()

    @classmethod
    def of(cls, record: usage.UsageRecord) -> "Piece":
        attempt = record.attempts[0]
        times = (attempt.start_time, attempt.end_time, attempt.wall_seconds)
        return cls(*times, record.finished, record.cut_to_window, record.guesses)

    def within(self, start: int, end: int) -> "Piece":
        start = min(max(self.start, start), self.end)
        end = max(min(self.end, end), start)
        cut_off = (self.end - self.start) - (end - start)
        return self._replace(start=start, end=end, wall=max(0, self.wall - cut_off))


def covered_time(pieces: Sequence[Piece], submit_time: int) -> list[usage.Attempt]:
    """Returns one attempt, or several if time is missing between the pieces. Give the best piece first."""
    spans: list[Piece] = []
    usable = [_after_resize(piece, submit_time) for piece in _usable(pieces)]
    starts = sorted(piece.start for piece in usable)
    # A suspension cannot be placed, so a second goes to the surest and longest piece that has it.
    usable.sort(key=lambda p: (not p.finished, usage.GUESS_ELAPSED in p.guesses, p.start - p.end))
    for piece in usable:
        if next_start := next((start for start in starts if is_seam(piece.end, start)), None):
            # The job held its resources between two windows too, unless it was suspended all along.
            piece = piece._replace(end=next_start, wall=piece.wall and piece.wall + next_start - piece.end)
        near = [span for span in spans if span.start <= piece.end and piece.start <= span.end]
        taken = sum(min(span.end, piece.end) - max(span.start, piece.start) for span in near)
        wall = min(piece.wall, piece.end - piece.start - taken) + sum(span.wall for span in near)
        whole = Piece(min(p.start for p in (piece, *near)), max(p.end for p in (piece, *near)), wall)
        spans = [*(span for span in spans if span not in near), whole]
    return [usage.Attempt(start_time=s.start, end_time=s.end, wall_seconds=s.wall) for s in sorted(spans)]


def _usable(pieces: Sequence[Piece]) -> list[Piece]:
    best, *others = _with_agreed_times(pieces)
    usable = [best]
    for piece in others:
        if piece.finished:
            usable.append(piece)
        elif piece.start < best.start and not any(_was_booting(piece, later) for later in usable):
            # It may show time after the job's true end, but not before its start.
            usable.append(piece.within(piece.start, best.start))
    return usable


def _with_agreed_times(pieces: Sequence[Piece]) -> list[Piece]:
    """Where a time has two meanings, or lacks its seconds, a piece takes the one that a surer piece has."""

    def doubts(index: int) -> tuple[bool, bool]:
        return usage.GUESS_RUN_TIMES in pieces[index].guesses, usage.GUESS_ELAPSED in pieces[index].guesses

    agreed: dict[int, Piece] = {}
    for index in sorted(range(len(pieces)), key=doubts):
        piece = pieces[index]
        if usage.GUESS_RUN_TIMES in piece.guesses:
            start = _meant(piece.start, {surer.start for surer in agreed.values()})
            end = _meant(piece.end, {surer.end for surer in agreed.values() if surer.finished})
            if end < start or not piece.finished:
                end = piece.end + start - piece.start
            wall = end - start if usage.GUESS_ELAPSED in piece.guesses else piece.wall
            piece = piece._replace(start=start, end=end, wall=wall)
        agreed[index] = piece
    return [agreed[index] for index in range(len(pieces))]


def _meant(time: int, known: set[int]) -> int:
    meanings = (time + sign * shift for shift in (0, *CLOCK_CHANGES) for sign in (1, -1))
    with_seconds = min((exact for exact in known if 0 < exact - time < MINUTE), default=time)
    return next((meaning for meaning in meanings if meaning in known), with_seconds)


def _after_resize(piece: Piece, submit_time: int) -> Piece:
    """A row without Submit cannot tell that its Start is that of the run before a resize."""
    starts_early = usage.GUESS_SUBMIT_TIME in piece.guesses and usage.GUESS_RUN_TIMES not in piece.guesses
    return piece.within(submit_time, piece.end) if starts_early else piece


def _was_booting(running: Piece, later: Piece) -> bool:
    """Slurm moves a job's start forward once its nodes have booted."""
    is_window_edge = running.is_cut_to_window or later.is_cut_to_window or is_round(later.start)
    return 0 < later.start - running.start <= BOOT_SECONDS and not is_window_edge


def is_seam(end: int, start: int) -> bool:
    """Says whether a gap lies between two windows, which often end at 23:59 and start at midnight."""
    return 0 < start - end <= MINUTE and is_round(start)


def is_round(time: int) -> bool:
    """Says whether the time is a whole hour in some time zone, as the edge of a window mostly is."""
    return time % QUARTER_HOUR == 0
