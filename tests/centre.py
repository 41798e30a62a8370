"""A computing centre to tell stories about: its commands, in either mode."""

import contextlib
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gridtally.api.server import Server
from gridtally.app import idracct, main
from gridtally.app.startup import open_service
from gridtally.ledger.books import Books
from gridtally.settings.servers import KafkaSettings
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests import servers
from tests.servers import wait_for
from tests.settings import Settings

DATA = Path(__file__).parent / "data"
JEAN_ZAY = DATA / "acceptance/jean-zay/site.yaml"
HEADER = (
    "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|AllocTRES|NodeList"
)
PROGRAMS = {"gridtally": main.main, "idracct": idracct.idracct, "idrproj": idracct.idrproj}


def at(text):
    """Unix time of an ISO moment; UTC unless it says otherwise."""
    return int(datetime.fromisoformat(text if "+" in text else f"{text}+00:00").timestamp())


def job(job_id, start, hours, cpus=1, *, gpus=0, nodes=1, tres="", **columns):
    """One sacct row, under HEADER. `start` is ISO or Unix time."""
    start = at(start) if isinstance(start, str) else start
    seconds = round(hours * 3600)
    held = f"cpu={cpus},node={nodes}" + (f",gres/gpu={gpus}" if gpus else "") + (f",{tres}" if tres else "")
    row = {"cluster": "alpha", "user": "ann", "account": "astro", "partition": "cpu", "qos": "normal"}
    row |= {"state": "COMPLETED", "submit": start - 60, "hosts": "n1"} | columns
    end = "Unknown" if row["state"] == "RUNNING" else start + seconds
    names = [row[name] for name in ("cluster", "user", "account", "partition", "qos", "state", "submit")]
    return "|".join(map(str, [job_id, job_id, *names, start, end, seconds, held, row["hosts"]]))


def site(**keys):
    """A small site file, as a dict: an hour of one CPU costs one hour of the category CPU."""
    rules = [{"name": "all", "charge": {"CPU": {"cpus": 1}}}]
    return {
        "site": "north",
        "timezone": "UTC",
        "categories": {"CPU": {"unit": "h.cpu"}},
        "rules": rules,
    } | keys


def grant(name, hours, start="2026-01-01", end="2026-12-31", project="astro", category="CPU", **keys):
    return {
        "id": name,
        "project": project,
        "category": category,
        "hours": hours,
        "from": start,
        "to": end,
    } | keys


class Centre:
    """Embedded mode, unless given streaming settings: then its commands go through a real gRPC server."""

    def __init__(self, folder, settings=None):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.settings = settings or Settings()
        self.service = open_service(self.home, self.settings)
        self.books = self.service.books
        self.env = {"GRIDTALLY_HOME": str(self.home), "GRIDTALLY_SERVER": None, "GRIDTALLY_TOKEN": None}
        self.server = None
        self._files = 0
        if self.settings.kafka:
            self.serve()

    def serve(self):
        """From now on commands are remote, with the admin token. The server's tasks do not run."""
        if not self.server:
            self.server = Server(self.service, "127.0.0.1:0", "admin-secret")
            self.server.start()
            self.env |= {"GRIDTALLY_SERVER": self.server.address, "GRIDTALLY_TOKEN": "admin-secret"}
        return self.server.address

    def close(self):
        if self.server:
            self.server.stop(0)
        self.service.close()

    def run(self, *arguments, program="gridtally", status=0, env=None, stdin=None):
        arguments = [str(each) for each in arguments]
        result = CliRunner().invoke(
            PROGRAMS[program], arguments, input=stdin, env=self.env | (env or {}), catch_exceptions=False
        )
        assert result.exit_code == status, f"{program} {' '.join(arguments)}:\n{result.output}"
        return result

    def rows(self, *arguments, **how):
        return json.loads(self.run(*arguments, "--output", "json", **how).stdout)

    def write(self, text, suffix=".txt"):
        self._files += 1
        path = self.folder / f"file{self._files}{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def apply(self, content, *options, status=0):
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        return self.run("apply", self.write(text, ".yaml"), *options, status=status)

    def load(self, *rows, options=(), status=0):
        """Imports sacct rows, and returns the counts."""
        path = self.write("\n".join([HEADER, *rows]) + "\n", ".sacct")
        return self.rows("import", path, *options, status=status)[0]

    def send(self, **batch):
        """As a probe would; returns once the books have it."""
        self.service.submit(UsageBatch(format_version=1, **batch))
        servers.wait_for(lambda: not self.service.backlog())

    def balance(self, date="2026-06-01", project="astro", category="CPU"):
        [row] = self.rows("balance", "--at", date, "--project", project, "--category", category)
        return row

    def thresholds(self):
        return [each["threshold"] for each in self.rows("alerts") if each["kind"] == "threshold"]

    def everything(self):
        """All figures, to compare two sets of books."""
        by = "site,cluster,project,user,category,partition,kind,owner,day"
        return {
            "jobs": self.rows("jobs"),
            "totals": self.rows("usage", "--by", by),
            "all": self.rows("usage"),
        }


@pytest.fixture
def embedded(tmp_path):
    centre = Centre(tmp_path / "embedded")
    yield centre
    centre.close()


@pytest.fixture(scope="session")
def shared_worker(kafka, opensearch, tmp_path_factory):
    """A Faust worker takes seconds to start, so one serves each test's indices in turn."""
    from gridtally.streams.group import assignments

    settings = KafkaSettings(bootstrap=kafka, prefix=servers.unique_prefix(), partitions=2)
    pointer = tmp_path_factory.mktemp("worker") / "prefix"
    script = Path(__file__).with_name("shared_worker.py")
    worker = subprocess.Popen([sys.executable, script, settings.model_dump_json(), opensearch, pointer])
    try:
        servers.wait_for(lambda: worker.poll() is not None or any(assignments(settings).values()))
        assert worker.poll() is None
        yield settings, pointer
    finally:
        worker.kill()
        worker.wait()


@pytest.fixture
def streaming(tmp_path, shared_worker, opensearch, prefix):
    """Real Kafka, Faust, OpenSearch and gRPC."""
    kafka, pointer = shared_worker
    pointer.write_text(prefix)
    centre = Centre(
        tmp_path / "streaming", Settings(kafka=kafka, opensearch={"url": opensearch, "prefix": prefix})
    )
    # It waits up to 30 s for OpenSearch. The test of erasure that needs it deletes this attribute.
    centre.books.store.expunge = lambda: None
    yield centre
    # What is not committed yet could be read again, into the next test's books.
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not centre.service.backlog(), 30)
    centre.close()
    drop_indices(opensearch, prefix)


_clocks = pytest.MonkeyPatch()


def set_clock(moment, books=Books):
    """Until the test ends, these books, or by default all, take the time from a number or a function.

    The process keeps the real time, which gRPC, Kafka and TLS compare with clocks outside Python.
    """
    tell = moment if callable(moment) else lambda: moment
    _clocks.setattr(books, "now", staticmethod(lambda: int(tell())))
    return books


@pytest.fixture(autouse=True)
def real_clock_afterwards():
    yield
    _clocks.undo()


def drop_indices(url, prefix):
    from opensearchpy import OpenSearch

    with OpenSearch(url, timeout=120) as client:
        client.indices.delete(index=f"{prefix}-*")
        client.indices.delete_index_template(name=f"{prefix}-*", ignore=404)


@pytest.fixture(params=["embedded", pytest.param("streaming", marks=pytest.mark.servers)])
def centre(request):
    """The same story in both modes."""
    return request.getfixturevalue(request.param)
