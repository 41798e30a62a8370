"""A small site's January, and what feed tests share."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, SCHEDULER_HTCONDOR, UsageRecord
from tests.centre import DATA, Centre, at, job, site

FIXTURES = DATA / "feeds"
SITE = site(
    timezone="Europe/Paris",
    categories={"CPU": {}, "GPU": {}},
    hardware={"smt": {"cores": 32, "cpus_per_core": 2, "scores": [{"score": 30}]}},
    hosts=[{"names": "n[1-2]", "scores": [{"score": 12.5}]}],
    rules=[
        {"name": "smt", "match": {"partition": "smt"}, "hardware": "smt", "charge": {"CPU": {"cores": 1}}},
        {"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}},
    ],
)


def condor_job(number, *attempts, **fields):
    """Each attempt is (start, seconds, CPUs, GPUs)."""
    record = UsageRecord(
        **{"user": "bob", "account": "bio", "cluster": "ap01", "state": "COMPLETED"} | fields,
        site="north",
        local_id=f"{number}.0",
        job_id=f"{number}.0",
        submit_time=at(attempts[0][0]) - 60,
        scheduler=SCHEDULER_HTCONDOR,
        finished=True,
    )
    for start, seconds, cpus, gpus in attempts:
        record.attempts.add(
            start_time=at(start),
            end_time=at(start) + seconds,
            wall_seconds=seconds,
            allocated={"cpus": cpus, "gpus": gpus, "nodes": 1},
            hosts="n2",
            evidence=EVIDENCE_EPOCH,
        )
    return record


def january(centre):
    centre.apply(SITE)
    centre.load(
        job(1, "2025-12-31T23:00", 2, 8),  # Whole in January.
        job(2, "2026-01-31T22:30", 1, 8),  # Ends in February in Paris, and in January by UTC.
        job(3, "2026-01-31T23:00", 1, 8),  # Ends on February's first second.
        job(4, "2026-01-10T00:00", 1, 4, gpus=2, state="REQUEUED"),
        job(4, "2026-01-10T05:00", 3, 4, gpus=2),
        job(1, "2026-01-12T00:00", 1, 4, cluster="beta", partition="smt", hosts="t1", account="bio"),
        job(6, "2026-01-13T00:00", 1, 1, hosts="unscored", user="cat"),
        job(7, "2026-01-30T00:00", 5, 64, state="RUNNING"),
    )
    grown = [
        ("2025-12-30T00:00", 100, 1, 0),
        ("2026-01-02T00:00", 200, 1, 0),
        ("2026-01-03T00:00", 1000, 4, 1),
    ]
    centre.send(records=[condor_job(8, *grown, used_cpu_millis=2_150_000)])


def apel_records(message):
    header, _, body = message.partition("\n")
    assert header.startswith("APEL-")
    *records, rest = body.split("%%\n")
    assert not rest
    return [dict(line.split(": ", 1) for line in record.splitlines()) for record in records]


def set_feeds(centre, **feeds):
    (centre.home / "settings.yaml").write_text(yaml.safe_dump({"feeds": feeds}))


@contextmanager
def other_centre(centre, name="other", settings=None):
    other = Centre(centre.folder / name, settings)
    try:
        yield other
    finally:
        other.close()


@contextmanager
def receiver(answer):
    """A loopback HTTP server whose `answer(path, body)` gives the status and the text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, text = answer(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
