"""The fast ways of parsing an ad give the same results as a plain search."""

import random
import re

import pytest

from gridtally_probe.htcondor import attribute_order
from gridtally_probe.htcondor.ad_splitting import BANNER, split_ads
from gridtally_probe.htcondor.classad import Ad, attribute_pattern
from tests.probe.htcondor.scenes import family, history_ad, read

NAMES = ("Owner", "Own", "User", "JobStatus", "JobStartDate", "Job_1", "Input")
LOWER = tuple(map(str.lower, NAMES))
TEXT = '\nJobStatus = 4\nIn = 0\nUserLog = "x"\nOwner = "Al"\nArgs = "Owner = 1"\nJobPrio = 0\nOwn = 2'
ODD_LINES = (
    *("", "In", "Input = 1", "INPUT=2", "User = 3", "UserLog", "User  = 4", "Job_1 = 5", "jobstatus = 6"),
    *('Owner =  "AL"', "Owner = ", "Owner =", 'oWNER = "al"', "Owners = 7", " Own = 8", "U\u017fer = 9"),
)


def variants():
    lines = TEXT.split("\n")
    for at in range(1, len(lines)):
        for odd in ODD_LINES:
            yield "\n".join([*lines[:at], odd, *lines[at + 1 :]])
            yield "\n".join([*lines[: at + 1], odd, *lines[at + 1 :]])


def test_the_attribute_pattern_finds_names_in_any_case():
    plain = re.compile(rf"\n({'|'.join(NAMES)}) *= *(.*)", re.ASCII | re.IGNORECASE)
    rng = random.Random(1)
    for text in variants():
        mixed = "".join(rng.choice((letter, letter.swapcase())) for letter in text)
        assert attribute_pattern(*NAMES).findall(mixed) == plain.findall(mixed)


def test_a_known_order_hides_no_odd_line():
    for text in variants():
        parser = attribute_order.AdParser(NAMES)
        for _ in range(attribute_order.ADS_BEFORE_COMPILING):
            parser.parse(TEXT, 8)
        assert parser._patterns
        searched = Ad(text, attribute_pattern(*NAMES))
        for _ in range(attribute_order.ADS_BEFORE_COMPILING + 1):
            ad = parser.parse(text, 8)
            assert (ad.raw_values(LOWER), ad.repeat_count) == (
                searched.raw_values(LOWER),
                searched.repeat_count,
            )


@pytest.mark.parametrize("name", ["history", "epoch_history"])
def test_captured_ads_read_the_same_once_their_orders_are_known(monkeypatch, name):
    content = b"".join(path.read_bytes() for path in family(name))
    searched = read(content)
    monkeypatch.setattr(attribute_order, "ADS_BEFORE_COMPILING", 1)
    assert read(content * 2) == searched * 2


def test_the_orders_that_are_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(attribute_order, "ADS_BEFORE_COMPILING", 1)
    parser = attribute_order.AdParser(NAMES)
    for lines in range(2 * attribute_order.MAX_KEYS):
        for count in range(2 * attribute_order.MAX_PATTERNS_PER_KEY):
            parser.parse(TEXT + "\nX = 1" * count, lines)
    assert (
        sum(map(len, parser._patterns.values()))
        == attribute_order.MAX_KEYS * attribute_order.MAX_PATTERNS_PER_KEY
    )


def test_stars_that_start_no_banner():
    content = b"A = 2 * 3\n** x\nB = ***\n*** one\n*** two\nC = 1\n*** cut"
    for size in range(1, len(content) + 1):
        chunks = (content[at : at + size] for at in range(0, len(content), size))
        banners = [(block.banner, block.line) for block in split_ads(chunks, BANNER)]
        assert banners == [(b"*** one", 1), (b"*** two", 5), (b"", 6)]


def test_parallel_jobs_of_one_shape_keep_their_own_nodes():
    hosts = ('"s@a,s@b"', '"s@c,s@d"', '"s@a,s@b,s@c"')
    jobs = read(b"".join(history_ad(JobUniverse=11, AllRemoteHosts=host_list) for host_list in hosts))
    allocations = [(job.attempts[0].hosts, job.attempts[0].allocated.cpus) for job in jobs]
    assert allocations == [("a,b", 4), ("c,d", 4), ("a,b,c", 6)]
