"""Runs one trial of a parser under a cap on time and memory, and makes up damaged inputs."""

import resource
import signal
import zlib
from collections.abc import Callable
from typing import NamedTuple

MAX_CPU_SECONDS = 5
MAX_GROWTH_MIB = 300
JUNK = [
    *(bytes([byte]) for byte in b"|\n\r\t\0\xff\"'\\[]{}()<>&,=-+.:;%#* 07"),
    *(b"9" * 25, b"9" * 5000, b"1e999", b"nan", b"null", b"Unknown", "²٣".encode(), b"\\ud800", b"%ED%A0%80"),
    *(b"[1-999999999]", b"%%", b"\n\n", b"\n***", b"<!--", b"[" * 2000, b" " * 20_000, "\u2028".encode()),
]


class Target(NamedTuple):
    seeds: list[bytes]
    """These are sound inputs. Their first byte tells `check` what the rest stands for."""
    check: Callable[[bytes], None]
    """This raises if the parser breaks a promise on the input."""


def run_trial(target, data):
    def out_of_time(*_):
        raise AssertionError(f"it took more than {MAX_CPU_SECONDS} s of CPU")

    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    handler = signal.signal(signal.SIGPROF, out_of_time)
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        target.check(data or b"\0")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    growth_mib = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kib) >> 10
    assert growth_mib < MAX_GROWTH_MIB, f"it took {growth_mib} MiB more memory"


def damaged(seed, dice):
    """Changes a few places, and leaves the first byte as it is."""
    for _ in range(dice.randint(1, 3)):
        at = dice.randint(1, len(seed))
        seed = seed[:at] + dice.choice([b"", *JUNK]) + seed[at + dice.choice([0, 0, 1, 1, 3, 12]) :]
    return seed


def cut(content, data):
    """Cuts the content at a place that the input decides."""
    return content[: zlib.crc32(data) % len(content)]
