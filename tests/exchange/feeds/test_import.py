"""What comes in from files: Gridtally's own feeds, other systems', and damaged or hostile ones."""

import csv
import gzip
import json
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gridtally.exchange.feeds.incoming.tables import NEEDED
from gridtally.exchange.feeds.outgoing.tables import write_parquet
from gridtally.values.amounts import count
from tests.centre import DATA, HEADER, JEAN_ZAY, job, site
from tests.exchange.feeds.scenes import FIXTURES, condor_job, january, other_centre, set_feeds

FORMATS = ["apel-jobs", "gratia", "auditor", "csv", "parquet"]
APEL = b"APEL-individual-job-message: v0.3\n"


def saved(centre, kind, *options):
    path = centre.folder / f"feed-{kind}"
    centre.run("export", kind, "--file", path, *options)
    return path


def totals(centre):
    return centre.rows("usage", "--by", "project,user,partition")


def test_export_then_import_keeps_the_totals(embedded):
    ads = [path for pattern in ("history*", "epoch_history*") for path in (DATA / "htcondor").glob(pattern)]
    embedded.run("import", *ads, "--cluster", "ap01")
    embedded.run("import", DATA / "slurm/sacct-no-free-text.psv")
    odd = {"user": "None", "account": "'=é%41 <&>", "cluster": "a:b"}
    embedded.send(records=[condor_job(90, ("2026-01-02T00:00", 200, 1, 1), **odd)])
    running = [row["key"] for row in embedded.rows("jobs") if row["state"] == "RUNNING" or not row["end"]]
    embedded.run("void", *(part for key in running for part in ("--job", key)), "--reason", "not finished")

    for kind in FORMATS:
        path, expected = saved(embedded, kind), totals(embedded)
        for row in expected:
            # One job of the capture came back with more CPUs, and a record has one size.
            row["runs"] += (row["project"], row["user"]) == ("group_bes", "user01")
            row["gpu_seconds"] *= kind != "apel-jobs"
        with other_centre(embedded, kind) as other:
            [first], [again] = other.rows("import", path), other.rows("import", path)
            assert first["accepted"] == again["repeated"] == first["read"] > 70
            assert totals(other) == expected, kind


def test_the_same_rules_charge_an_imported_feed_the_same(embedded):
    embedded.run("apply", JEAN_ZAY)
    embedded.run("import", DATA / "slurm/sacct-no-free-text.psv")

    def charges(centre):
        jobs = [row for row in centre.rows("jobs") if row["state"] != "RUNNING"]
        return sorted((row["job_id"], row["project"], *row["charges"].items()) for row in jobs)

    for kind in FORMATS[1:]:
        with other_centre(embedded, kind) as other:
            other.run("apply", JEAN_ZAY)
            other.run("import", saved(embedded, kind))
            assert charges(other) == charges(embedded), kind


def from_windows(text):
    return gzip.compress(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))


def with_bare_returns(text):
    return text.replace(b"\n", b"\r")


def jobs_of(centre):
    keys = ("job_id", "cluster", "user", "project", "cpu_seconds", "gpu_seconds")
    return {tuple(row[key] for key in keys) for row in centre.rows("jobs")}


@pytest.mark.parametrize(
    ("name", "counts", "jobs", "reasons"),
    [
        (
            "foreign.apel",
            (6, 3, 0, 0, 3),
            {
                ("41", "apel:ce.example.org", "atlas001", "atlas", 28_800, 0),
                ("41", "apel:ce.example.org", "atlas001", "atlas", 600, 0),
                ("77.0", "apel:ce2.example.org", "", "cms", 200, 0),
            },
            ["foreign.apel:26: WallDuration: 'soon' is not a number", "not in order", "cut short"],
        ),
        (
            "foreign.xml",
            (8, 3, 0, 3, 2),
            {
                ("699.0", "gratia:condor:ap.example.org", "ann", "atlas", 304, 152),
                ("42", "gratia:slurm:ce.example.org", "bob", "prj1", 90_000, 0),
                ("9", "gratia:ce.example.org", "cat", "lhcb", 240, 0),
            },
            ["not well-formed", "sums up several jobs"],
        ),
        (
            "foreign.auditor.json",
            (6, 2, 0, 1, 3),
            {
                ("42", "auditor:site-a", "ann", "atlas", 28_800, 0),
                ("28_3", "auditor:site-a", "", "(none)", 60, 120),
            },
            ["not valid JSON", "no component Cores", "Expected `int`"],
        ),
    ],
)
@pytest.mark.parametrize("saving", [from_windows, with_bare_returns])
def test_other_systems_records_and_a_bad_one_among_them(embedded, name, counts, jobs, reasons, saving):
    path = embedded.folder / name
    path.write_bytes(saving((FIXTURES / name).read_bytes()))

    [receipt] = embedded.rows("import", path, "--timezone", "UTC", status=1)
    assert tuple(receipt[key] for key in ("read", "accepted", "repeated", "not_a_run", "set_aside")) == counts
    assert jobs_of(embedded) == jobs
    told = "\n".join(f"{row['place']}: {row['reason']}" for row in embedded.rows("rejects", "list"))
    assert [reason for reason in reasons if reason not in told] == []
    advice = embedded.run("rejects", "retry", status=1).stderr
    assert f"{count(counts[-1], 'record')} still set aside" in advice
    assert jobs_of(embedded) == jobs


def test_a_mended_record_supersedes_the_one_set_aside(embedded):
    record = (
        APEL + b"Site: S\nLocalJobId: 1\nStartTime: 1767225600\nEndTime: 1767225660\nWallDuration: %s\n%%%%\n"
    )
    embedded.run("import", embedded.write(record % b"6o"), status=1)
    embedded.run("import", embedded.write(record % b"60"))

    assert embedded.rows("rejects", "list") == []


def test_auditor_names_are_a_setting(embedded):
    set_feeds(embedded, auditor={"cpus": "vCPUs", "project": "vo", "cpu_time_unit": "milliseconds"})
    parts = [{"name": "vCPUs", "amount": 3, "scores": []}, {"name": "TotalCPU", "amount": 9000, "scores": []}]
    times = {"start_time": "2026-01-01T01:00:00+01:00", "stop_time": "2026-01-01T00:00:10.5Z"}
    record = {"record_id": "vm", "meta": {"vo": ["ops"]}, "components": parts, **times}
    embedded.run("import", "-", "--cluster", "cloud", stdin=json.dumps(record))

    assert jobs_of(embedded) == {("vm", "auditor:cloud", "", "ops", 30, 0)}
    assert "CpuDuration: 9\n" in embedded.run("export", "apel-jobs").stdout


def test_a_table_as_a_spreadsheet_saves_it(embedded):
    january(embedded)
    header, *rows = saved(embedded, "csv", "--cluster", "alpha").read_text().replace("; ", " ").splitlines()
    lines = [
        "January",
        "",
        header.upper(),
        *rows,
        "," * 31,
        rows[0][:-30],
        rows[0].replace(",3600,", ",3.600,"),
    ]

    with other_centre(embedded) as other:
        path = other.write("\ufeff" + "\r\n".join(lines).replace(",", ";").replace("12.5", "12,5"))
        told = other.run("import", path, status=1).stderr
        assert "too few or too many cells" in told
        assert "'3.600' may be thousands" in told
        assert other.rows("usage") == [{"runs": 6, "cpu_seconds": 176_400, "gpu_seconds": 28_800}]


@pytest.mark.parametrize(("kind", "feed_first"), [("apel-jobs", False), ("gratia", True), ("auditor", False)])
def test_an_old_feed_and_a_probe_charge_each_job_once(embedded, kind, feed_first):
    rows = [job(day, f"2026-01-{day}T23:00", 2, day) for day in (13, 14, 15)]
    with other_centre(embedded) as old:
        old.load(*rows)
        path = saved(old, kind, "--withhold-users")
    native = embedded.write("\n".join([HEADER, *rows, ""]))
    first, second = (path, native) if feed_first else (native, path)
    embedded.apply(site())
    once = [{"runs": 3, "cpu_seconds": 42 * 7200, "gpu_seconds": 0}]
    cutover = site(cutovers=[{"on": "2026-01-15", "old": "*:alpha", "new": "alpha"}])
    embedded.run("import", first)
    embedded.run("import", second)
    assert embedded.rows("usage") == once
    assert {(row["user"], row["cluster"]) for row in embedded.rows("jobs")} == {("ann", "alpha")}
    assert "3 jobs would be charged twice" in embedded.run("import", path, "--site", "x", status=1).stderr

    # A cut-over that comes after the join must not take out what the old source has reported.
    embedded.apply(cutover)
    assert embedded.rows("usage") == once

    for done in embedded.rows("imports"):
        embedded.run("void", "--import", done["id"], "--reason", "again")
    embedded.run("import", first, second)
    assert sorted((row["job_id"], row["cluster"]) for row in embedded.rows("jobs")) == [
        *(("13", f"{kind.removesuffix('-jobs')}:alpha"), ("14", "alpha"), ("15", "alpha"))
    ]


def test_a_gratia_probes_job_is_known_as_the_schedds(embedded):
    embedded.apply(site())
    embedded.send(records=[condor_job(699, ("2026-01-05T10:00", 153, 2, 1), user="ann")])

    embedded.run("import", FIXTURES / "foreign.xml", status=1)

    assert [row["cluster"] for row in embedded.rows("jobs") if row["job_id"].startswith("699")] == ["ap01"]


def test_parquet_is_shared_with_other_tools_and_a_changed_bit_is_never_charged(embedded):
    january(embedded)
    ours = saved(embedded, "parquet")
    table = pq.read_table(ours)
    assert table.schema.field("end_time").type == pa.timestamp("ms", "UTC")
    assert table.schema.field("charges").type == pa.map_(pa.string(), pa.float64())
    as_csv = list(csv.DictReader(saved(embedded, "csv").read_text().splitlines()))
    assert table["cpu_seconds"].to_pylist() == [int(row["cpu_seconds"]) for row in as_csv]
    assert table["end_time"].to_pylist() == [datetime.fromisoformat(row["end_time"]) for row in as_csv]
    pq.write_table(table, released := embedded.folder / "released", write_page_checksum=True)

    for path in (ours, released):
        page = pq.read_metadata(path).row_group(0).column(table.schema.names.index("wall_seconds"))
        content = bytearray(path.read_bytes())
        content[page.data_page_offset - 5] ^= 1
        with other_centre(embedded, f"of {path.name}") as other:
            assert "damaged" in other.run("import", other.write(bytes(content)), status=1).stderr
            assert other.rows("jobs") == []
            other.run("import", path)
            assert other.rows("usage")[0]["cpu_seconds"] == sum(table["cpu_seconds"].to_pylist())


def test_a_full_disk_stops_a_parquet_export_with_its_own_error():
    with Path("/dev/full").open("wb", buffering=0) as full, pytest.raises(OSError, match="No space left"):
        write_parquet([], None, full)


def parquet_bomb(rows, cell, in_one_list=False):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), [cell])
    if in_one_list:
        column = pa.ListArray.from_arrays([0, rows], column)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(dict.fromkeys(NEEDED, column)), sink, store_schema=False, compression="zstd")
    return sink.getvalue().to_pybytes()


LAUGHS = (
    b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;">]><UsageRecord>&y;</UsageRecord>'
)
HOSTILE = {
    "entities": (lambda: LAUGHS, "DOCTYPE or entities"),
    "deep XML": (lambda: b"<UsageRecord>" + b"<a>" * 200_000, "nested more than 20 deep"),
    "long XML": (lambda: b"<UsageRecord>" + b"a" * 2**22, "limit of 1 MiB"),
    "open comment": (lambda: b"<RecordEnvelope><!--" + b"a" * 2**22, "not closed within 1 MiB"),
    "cut XML": (lambda: b"<RecordEnvelope>", "cut short"),
    "long APEL": (lambda: APEL + b"Site: a\n" * 200_000, "limit of 1 MiB"),
    "APEL summary": (lambda: b"APEL-summary-job-message: v0.2\n", "has no jobs to charge"),
    "deep JSON": (lambda: b'{"record_id":' + b"[" * 200_000, "nested"),
    "long JSON": (lambda: b'[{"record_id":"' + b"a" * 2**22, "limit of 1 MiB"),
    "long CSV": (lambda: b"a,feed_id,b" + b"a" * 2**22, "limit of 1 MiB"),
    "gzip": (lambda: gzip.compress(APEL) + gzip.compress(b"a\n%%\n" * 2**17) * 2000, "400 times its size"),
    "Parquet rows": (lambda: parquet_bomb(200_000, "a"), "rows into a byte"),
    "Parquet cells": (lambda: parquet_bomb(500, "a" * 2**20), "limit of 32 KiB"),
    "Parquet texts": (lambda: parquet_bomb(500, "a" * 2**14), "1,000 times its size"),
    "Parquet lists": (lambda: parquet_bomb(1500, "a" * 2**20, in_one_list=True), "1 GiB of memory"),
    "cut Parquet": (lambda: parquet_bomb(5, "a")[:-9], "damaged or cut short"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_input_is_refused_with_its_cause(embedded, case):
    content, cause = HOSTILE[case]
    path = embedded.write(content())

    told = embedded.run("import", path, status=1).stderr
    assert cause in told
    assert path.name in told
    assert embedded.rows("jobs") == []
