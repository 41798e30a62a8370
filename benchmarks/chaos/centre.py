"""A centre in streaming mode: a probe, workers, a server, and people who type commands."""

import contextlib
import functools
import os
import signal
from itertools import islice

import yaml
from opensearchpy import OpenSearch

from benchmarks import workload
from benchmarks.chaos import sacct
from benchmarks.chaos.answers import Answers
from benchmarks.chaos.disk import Disk
from benchmarks.chaos.history import write_files
from benchmarks.chaos.rig import PATIENCE_SECONDS, StuckError, within
from benchmarks.chaos.typist import Typist
from gridtally.operations.stack.processes import free_ports
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.group import assignments, drain, lag
from gridtally.streams.topics import ensure_topics
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.spool import Spool
from tests import servers

WORKERS, PARTITIONS = ("worker1", "worker2", "worker3"), 4
"""The last worker comes and goes."""
STRIKE_SECONDS = 90
"""How long a fault waits for the work that it is to disturb."""
TRIES = 50
TOKEN = "only-for-fault-injection"
RELEASED_PROBE = ("-c", "from gridtally_probe.cli import main; main()")


def or_none(ask):
    with contextlib.suppress(UnavailableError):
        return ask()


class Centre:
    def __init__(self, rig, waves, decisions, bootstrap, url, *, is_replicated=False):
        self._rig, self._waves, self._decisions = rig, enumerate(waves), iter(decisions)
        prefix = self._prefix = servers.unique_prefix()
        kafka = {"bootstrap": bootstrap, "prefix": prefix}
        topics = kafka | {"partitions": PARTITIONS, "replicas": 3 if is_replicated else 1}
        self._kafka = KafkaSettings(**topics)
        self._search = rig.cleanup.enter_context(OpenSearch(url.split(","), timeout=PATIENCE_SECONDS))
        self._spool = rig.folder / "spool"
        self.disk = Disk(self._spool, rig.cleanup)
        self._database = sacct.Database(rig.folder / "slurm", workload.HEADER)
        self._address, portal = (f"127.0.0.1:{port}" for port in free_ports([0, 0]))
        settings = {"kafka": topics, "server": {"listen": self._address}, "portal": {"listen": portal}}
        settings |= {"monitoring": {"dashboards": False}}
        # The last release knows only one node.
        for path, nodes in (
            (rig.home / "settings.yaml", url),
            (rig.folder / "released.yaml", url.split(",")[0]),
        ):
            search = {"url": nodes, "prefix": prefix, "replicas": int(is_replicated)}
            path.write_text(yaml.safe_dump(settings | {"opensearch": search}))
        (rig.home / "admin.token").touch(0o600)
        (rig.home / "admin.token").write_text(TOKEN)
        slurm = {"bin_directory": str(rig.folder / "slurm"), "controller": False, "used_cpu_time": False}
        slurm |= {"backfill_days": 0, "reread_days": 0, "running_seconds": 1}
        slurm |= {"overlap_seconds": 1, "settle_seconds": 0}
        probe = {"site": "big", "cluster": "big", "poll_seconds": 1, "snapshot_seconds": 0}
        probe |= {"slurm": slurm, "kafka": kafka, "spool": {"directory": str(self._spool)}}
        (rig.folder / "probe.yaml").write_text(yaml.safe_dump(probe))
        self._processes, self._stored = {}, 0
        server = {"GRIDTALLY_SERVER": self._address, "GRIDTALLY_TOKEN": TOKEN}
        self._importer, self._decider = (Typist(rig, log, TRIES, server) for log in ("imports", "decisions"))
        self.answers = Answers(self._address, TOKEN)
        rig.cleanup.callback(self.answers.stop)

    def _launcher(self, name):
        """Returns the words that put a process on its host."""
        return ()

    def begin(self, site_file):
        rig, is_released = self._rig, bool(self._rig.release)
        if is_released:
            rig.finish(rig.start_released("commands", *self._released("apply", site_file)))
        else:
            servers.wait_for(lambda: ensure_topics(self._kafka) or lag(self._kafka))
            rig.run("apply", site_file)
        for name in ("server", "probe", *WORKERS[:-1]):
            self._start(name, is_released=is_released)
        servers.wait_for(lambda: len(assignments(self._kafka)) == len(WORKERS) - 1, what="the workers")
        servers.wait_for(self._collected_until, what="the probe's first poll")
        servers.wait_for(self.answers.ask, what="the server")
        self.answers.start()

    def _released(self, *words):
        return "-m", "gridtally", "--settings", self._rig.folder / "released.yaml", *words

    def _start(self, name, *, is_released=False):
        """Kills the process of that name, if there is one, and starts another."""
        self._kill(name)
        probe = ("run", "--settings", self._rig.folder / "probe.yaml")
        words = {"server": ("serve",), "probe": probe}.get(name, ("worker",))
        start = functools.partial(self._rig.start_service, host=name)
        if is_released:
            start = self._rig.start_released
            words = (*RELEASED_PROBE, *words) if name == "probe" else self._released(*words)
        self._processes[name] = start(name.rstrip("123"), *words, launcher=self._launcher(name))

    def _kill(self, name):
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def _flow(self, count=1):
        waves = dict(islice(self._waves, count))
        self._stored = self._database.store([job for wave in waves.values() for job in wave.jobs])
        files = [
            path for n, wave in waves.items() for path in write_files(wave, self._rig.folder / f"wave{n}")
        ]
        if files:
            self._importer.add("import", *files)
        self._decide(sum(wave.has_decision for wave in waves.values()))

    def _decide(self, count=1):
        for words in islice(self._decisions, count):
            self._decider.add(*words)

    def _catch(self, place, number=signal.SIGSTOP, work=None):
        """Lets a wave flow, or does other work. Returns the name of the process that came to the trap."""
        self._rig.set_trap(place, number)
        (work or self._flow)()
        # A decision that fails before it reaches the trap is typed again.
        caught = self._rig.caught(place, STRIKE_SECONDS, lambda: self._decider.tend() and place == "decision")
        return next((name for name, process in self._processes.items() if process is caught), None)

    def _resume(self, name):
        if name:
            self._processes[name].send_signal(signal.SIGCONT)

    def _collected_until(self):
        """Up to when the probe has had all that it collected acknowledged."""
        with contextlib.suppress(GridtallyError), Spool(str(self._spool)) as spool:
            return spool.backlog().complete_until
        return 0

    def _is_sent(self):
        return self._collected_until() >= self._stored

    def _is_booked(self):
        return self._is_sent() and or_none(lambda: drain(self._kafka, 10))

    def tend(self):
        """Restarts what has ended, as a supervisor would. Unless a worker asked for that, the run fails."""
        for name, process in list(self._processes.items()):
            if (status := process.poll()) is not None:
                if name not in WORKERS or status != os.EX_TEMPFAIL:
                    self._rig.problems.append(("ended unasked", f"{name}, with status {status}"))
                self._start(name)
        if len(self._rig.problems) > 20:
            raise StuckError("processes keep ending")
        return all([self._importer.tend(), self._decider.tend()])

    def end(self):
        self._flow(None)
        self._decide(None)
        self._importer.finish()
        self._decider.finish()
        if not within(self._rig.patience, lambda: self.tend() and self._is_booked()):
            raise StuckError(f"not all was booked {self._rig.patience} s after the last fault")
        if not within(self._rig.patience, self.answers.ask):
            raise StuckError("the server does not answer after the last fault")
        self.answers.stop()
        for process in self._processes.values():
            process.terminate()  # A worker that woke late finishes its writes first.
        for process in self._processes.values():
            process.wait(PATIENCE_SECONDS)

    def delete_totals(self):
        derived = ("totals", "daily", "balances", "summaries")
        self._search.indices.delete(index=[f"{self._prefix}-{name}" for name in derived])
