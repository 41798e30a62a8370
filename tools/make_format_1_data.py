"""Has the release of format 1 write `tests/data/formats/1/`. That is committed, so nobody need run this.

It needs the git history. It starts Kafka and OpenSearch, unless the tests' variables name running ones.
Everything below `main` runs on the release's own code, and not on today's, so it keeps the release's names.
That code also needs orjson, which today's install lacks.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

RELEASE = "dbc9cf9"
ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "tests/data/formats/1"
REPORTS = (
    "jobs",
    "usage --by site,cluster,project,user,category,partition,kind,day",
    "balance --at 2025-12-31",
    "grant list",
    "invoice 2025-01",
    "invoice 2025-02",
    "alerts",
    "journal",
    "imports",
    "rejects list",
    "token list",
)
HISTORY = """ClusterId = {0}
ProcId = 0
GlobalJobId = "ap1#{0}.0#1739177940"
Owner = "di"
AcctGroup = "bio"
JobUniverse = 5
JobStatus = 4
QDate = 1739177940
RequestCpus = {0}
RemoteWallClockTime = 3600.0
NumJobStarts = 1
JobStartDate = 1739178000
JobCurrentStartDate = 1739178000
CompletionDate = 1739181600
EnteredCurrentStatus = 1739181600
*** ClusterId = {0}
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
        path = f"{folder}:{folder}/services:{folder}/probes"
        command = [sys.executable, __file__, "--as-the-release"]
        subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)


def write_everything():
    from tests.centre import Centre

    TARGET.mkdir(parents=True, exist_ok=True)
    with closing(Centre("embedded")) as centre:
        live(centre)
        save("embedded-reports.json", reports(centre))
        centre.run("backup", "backup.zip")
        shutil.copyfile("backup.zip", TARGET / "backup.zip")
        write_messages(centre)
    save("books.sqlite", Path("embedded/home/books.sqlite").read_bytes())
    write_spool()
    write_indices()


def save(name, content):
    raw = content if isinstance(content, bytes) else json.dumps(content).encode()
    (TARGET / f"{name}.gz").write_bytes(gzip.compress(raw, mtime=0))


def reports(centre):
    return {command: centre.rows(*command.split()) for command in REPORTS}


def live(centre):
    from tests.books.records import record

    from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE
    from tests.centre import HEADER, at, grant, job, site

    north, year = ("--site", "north"), {"start": "2025-01-01", "end": "2025-12-31"}
    priced = {"currency": "EUR", "categories": {"CPU": {"unit": "h.cpu", "prices": [{"per_hour": "0.25"}]}}}
    grants = [grant("a", 150, **year), grant("b", 500, project="bio", **year)]
    projects = {"astro": {}, "bio": {}, "twice": {}}
    centre.apply(site(timezone="Europe/Paris", projects=projects, grants=grants, **priced))
    centre.apply(site(site="south", **priced))
    centre.run("token", "create", "--role", "probe", "--site", "north", "--name", "north's probe")
    centre.run("token", "create", "--role", "user", "--login", "eve")

    def load(header, *rows, status=0):
        path = centre.write("\n".join([header, *rows]) + "\n", ".sacct")
        return centre.rows("import", path, "--force", *north, status=status)[0]

    # Each job of the project `twice` gets two keys, so that format 1 counts it twice. There are five.
    by_probe = record(900, at("2025-03-03T10:00"), 3600, account="twice", origin=ORIGIN_PROBE)
    centre.send(records=[by_probe])
    feed = centre.run("export", "csv", "--month", "2025-03").stdout
    centre.run("import", centre.write(feed, ".csv"), "--force", *north)
    autumn = job(901, "2025-10-26T03:30", 2, account="twice", submit=at("2025-10-26T01:30"))
    load(HEADER, autumn)
    load(HEADER, autumn.replace(str(at("2025-10-26T01:30")), "2025-10-26T02:30:00"))
    tasks = [job(f"902_{task}", "2025-03-04T10:00", 4, account="twice") for task in (0, 1)]
    load(HEADER.replace("|JobIDRaw", ""), *(task.partition("|")[2] for task in tasks))
    load(HEADER, *(task.replace(f"|902_{n}|", f"|{903 + n}|") for n, task in enumerate(tasks)))
    unnamed = job(905, "2025-03-05T10:00", 8, account="twice")
    load(HEADER.replace("|Cluster", ""), unnamed.replace("|alpha", ""))
    load(HEADER, unnamed)

    load(HEADER, job(1, "2025-01-05T00:00", 60), job(2, "2025-01-31T12:00", 35, 2, user="bob"))
    load(HEADER, job(3, "2025-01-07T00:00", 19, account="bio", user="eve"), job(4, "2025-01-08T00:00", 2))
    load(HEADER, job("5_1", "2025-02-03T00:00", 3).replace("|5_1|", "|6|"), job(7, "2025-02-04T00:00", 5))
    load(HEADER, job(8, "2025-02-05T00:00", 1).replace("cpu=1", "cpu=many"), status=1)
    load(HEADER.replace("|JobIDRaw", ""), job("9_1", "2025-02-06T00:00", 6).partition("|")[2])
    mistake = load(HEADER, job(10, "2025-02-07T00:00", 100), job(7, "2025-02-04T00:00", 5))
    centre.load(job(1, "2025-01-06T00:00", 7, cluster="beta", account="bio"), options=("--site", "south"))
    centre.run("import", centre.write(HISTORY.format(11) + HISTORY.format(12)), "--site", "south")
    centre.run("void", "--job", 4, "--reason", "a test job")
    centre.run("void", "--import", mistake["import_id"], "--reason", "the wrong file")
    centre.run("close", "2025-01", "--force", "--reason", "the auditor is waiting")
    centre.run("refund", "--job", 2, "--percent", 25, "--reason", "slow disks")
    centre.run("move", "--job", "9_1", "--to-project", "bio", "--reason", "the wrong account")
    running = {"state": "RUNNING", "finished": False, "origin": ORIGIN_PROBE}
    centre.send(records=[record(n, at("2025-02-20T00:00"), 7200, **running) for n in (20, 21)])
    centre.run("person", "erase", "eve", "--reason", "her request")


def late_batch(number):
    """Task 1 of an array, without its raw id, and job 7 as the books have it. The task runs for one hour."""
    from datetime import UTC

    from gridtally_probe.batching import Counts, batches
    from gridtally_probe.files import read_file
    from gridtally_probe.reading import ReadOptions
    from tests.centre import HEADER, job

    rows = [job(f"{number}_1", "2025-04-01T00:00", 1, account="late"), job(7, "2025-02-04T00:00", 5)]
    lines = [HEADER.replace("|JobIDRaw", ""), *(row.partition("|")[2] for row in rows)]
    Path("late.sacct").write_text("\n".join(lines) + "\n")
    [batch] = batches(read_file("late.sacct", ReadOptions("north", UTC)), Counts())
    return batch


def write_messages(centre):
    from gridtally.books.intake import decode_usage, rate

    save("usage.pb", late_batch(30).SerializeToString())
    save("charges.pb", rate(centre.books, late_batch(40)).SerializeToString())
    early = late_batch(50)
    early.format_version = 2
    [reject] = decode_usage(early.SerializeToString(), "gridtally.usage, partition 0, offset 7").rejects
    save("early-batch-set-aside.pb", reject.SerializeToString())


def write_spool():
    from gridtally_probe.source import Harvest

    from gridtally_probe.spool import Spool

    with Spool("spool", "north/alpha") as spool:
        for number in (60, 70):
            spool.store(Harvest(late_batch(number).records, {"until": number}, 1743500000), 1743500000)
    save("spool.sqlite", Path("spool/spool.sqlite").read_bytes())


def write_indices():
    from gridtally.settings import Settings
    from tests import servers
    from tests.centre import Centre, drop_indices

    def server(name, start):
        given = os.environ.get(f"GRIDTALLY_TEST_{name.upper()}")
        return running.enter_context(nullcontext(given) if given else start(Path(name).resolve()))

    with ExitStack() as running:
        kafka, url = server("kafka", servers.any_kafka), server("opensearch", servers.any_opensearch)
        prefix = servers.unique_prefix()
        given = {
            "kafka": {"bootstrap": kafka, "prefix": prefix},
            "opensearch": {"url": url, "prefix": prefix},
        }
        running.callback(drop_indices, url, prefix)
        centre = running.enter_context(closing(Centre("streaming", Settings(**given))))
        (centre.home / "settings.yaml").write_text(json.dumps(given))
        command = [sys.executable, "-m", "gridtally", "--home", centre.home, "worker"]
        running.callback(running.enter_context(subprocess.Popen(command)).terminate)
        live(centre)
        save("streaming-reports.json", reports(centre))
        save("indices.json", json.dumps(dump(url, prefix)).replace(prefix, "PREFIX").encode())


def dump(url, prefix):
    from opensearchpy import OpenSearch

    from gridtally.stores.opensearch.store import _run, _run_document

    with OpenSearch(url) as client:
        client.indices.refresh(index=f"{prefix}-*")
        templates = client.indices.get_index_template(name=f"{prefix}-*")["index_templates"]
        hits = client.search(index=f"{prefix}-*", body={"size": 10_000, "version": True})["hits"]["hits"]
    for hit in hits:
        if "-runs-" in hit["_index"]:  # OpenSearch gives back only the field that the others follow from.
            hit["_source"] = _run_document(hit["_id"], _run(hit["_source"]))
    return {"templates": templates, "documents": hits}


if __name__ == "__main__":
    write_everything() if sys.argv[1:] == ["--as-the-release"] else main()
