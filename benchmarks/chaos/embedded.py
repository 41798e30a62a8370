"""Embedded mode under faults. A command that a fault has ended is typed again, and must then succeed."""

import contextlib
import signal
import sqlite3
import time
from itertools import chain, islice
from typing import ClassVar

import psutil

from benchmarks import workload
from benchmarks.chaos.rig import Disk, within
from gridtally.stores.sqlite.schema import SUM_TABLES


class Embedded:
    SHARES: ClassVar = {
        "kill_in_transaction": 25,
        "fill_disk": 15,
        "run_commands_at_once": 20,
        "kill_import": 30,
        "kill_in_large_import": 8,
        "pause_in_transaction": 10,
    }
    WAVES: ClassVar = {"run_commands_at_once": 2, "pause_in_transaction": 2, "kill_in_large_import": 3}
    MAY_SHORTEN = False

    def __init__(self, rig, waves, chance):
        self._rig, self._waves, self._chance = rig, iter(waves), chance
        self.disk = Disk(rig.home, rig.cleanup)
        self._files = []
        self._import_seconds = 0.5

    def begin(self, site_file):
        self._rig.run("apply", site_file)

    def tend(self):
        """Nothing runs between faults."""

    def _next_file(self, waves=1):
        self._files.append(self._rig.folder / f"wave{len(self._files)}.sacct")
        workload.write_sacct(self._files[-1], chain.from_iterable(islice(self._waves, waves)))
        return self._files[-1]

    def _import(self, file):
        began = time.monotonic()
        self._rig.run("import", file)
        self._import_seconds = time.monotonic() - began

    def _trap(self, number, *arguments):
        self._rig.set_trap("runs", number)
        process = self._rig.start_trapped("commands", *arguments)
        return process, bool(self._rig.caught("runs", self._rig.patience, lambda: process.poll() is not None))

    def kill_in_transaction(self):
        file = self._next_file()
        _, struck = self._trap(signal.SIGKILL, "import", file)
        self._import(file)
        return struck

    def kill_import(self):
        file = self._next_file()
        process = self._rig.start_command("import", file)
        time.sleep(self._import_seconds * self._chance.uniform(0.5, 0.95))
        process.kill()
        struck = process.wait() == -signal.SIGKILL
        self._import(file)
        return struck

    def kill_in_large_import(self):
        """The import itself, or one of the processes that charge for it. A small one starts none."""
        file = self._next_file(self.WAVES["kill_in_large_import"])
        process = self._rig.start_command("import", file)
        parent, books = psutil.Process(process.pid), str(self._rig.home / "books.sqlite")

        def crew():
            with contextlib.suppress(psutil.Error):
                return [child for child in parent.children() if books in (f.path for f in child.open_files())]

        within(self._rig.patience, lambda: crew() or process.poll() is not None)
        time.sleep(self._chance.uniform(0, 0.5))
        if charging := crew():
            with contextlib.suppress(psutil.NoSuchProcess):
                self._chance.choice([parent, *charging]).kill()
        struck = process.wait(self._rig.patience) != 0
        self._rig.run("import", file)
        return bool(charging) and struck

    def pause_in_transaction(self):
        """Another import, with later news of the same jobs, has to wait for the lock."""
        paused, struck = self._trap(signal.SIGSTOP, "import", self._next_file())
        other = self._rig.start_command("import", self._next_file())
        time.sleep(self._import_seconds + 0.5)
        paused.send_signal(signal.SIGCONT)
        self._rig.finish(paused)
        self._rig.finish(other)
        return struck

    def fill_disk(self):
        """The disk fills up under an import that is in its first transaction."""
        file = self._next_file()
        crashed = self._rig.watch_log("commands", "Traceback")
        process, _ = self._trap(signal.SIGSTOP, "import", file)
        with self.disk.full(process):
            process.send_signal(signal.SIGCONT)
            status = process.wait(self._rig.patience)
        if crashed():
            self._rig.problems.append(("traceback", "an import on a full disk"))
        self._import(file)
        return status != 0

    def run_commands_at_once(self):
        """Two new files, the later first and twice, with an old one and a report."""
        earlier, later = self._next_file(), self._next_file()
        commands = [("import", file) for file in (later, later, earlier, self._chance.choice(self._files))]
        for process in [self._rig.start_command(*words) for words in (*commands, ("balance",))]:
            self._rig.finish(process)
        return True

    def change_rate(self, site_file):
        """It is killed while it reprices, and typed again beside an import."""
        _, struck = self._trap(signal.SIGKILL, "apply", site_file)
        again = self._rig.start_command("apply", site_file)
        self._import(self._next_file())
        self._rig.finish(again)
        return struck

    def end(self):
        self._import(self._next_file())

    def delete_totals(self):
        with contextlib.closing(sqlite3.connect(self._rig.home / "books.sqlite")) as db:
            db.executescript("".join(f"DELETE FROM {table.name};" for table in SUM_TABLES))
