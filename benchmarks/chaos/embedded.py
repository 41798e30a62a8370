"""Embedded mode under faults. A command that a fault has ended is typed again, and must then succeed."""

import contextlib
import signal
import sqlite3
import time
from itertools import chain, islice
from typing import ClassVar

import psutil

from benchmarks import workload
from benchmarks.chaos.disk import Disk
from benchmarks.chaos.history import write_files
from benchmarks.chaos.rig import within
from benchmarks.chaos.typist import Typist
from gridtally.stores.sqlite.schema import SUM_TABLES


class Embedded:
    SHARES: ClassVar = {
        "kill_in_transaction": 25,
        "cut_power_in_transaction": 25,
        "fill_disk": 12,
        "kill_import": 12,
        "cut_power_in_import": 12,
        "kill_in_decision": 4,
        "cut_power_in_decision": 4,
        "run_commands_at_once": 3,
        "pause_in_transaction": 5,
        "kill_in_large_import": 1,
    }
    WAVES: ClassVar = {"run_commands_at_once": 2, "pause_in_transaction": 2, "kill_in_large_import": 3}
    WAVES |= {"upgrade": 3, "kill_in_decision": 0, "cut_power_in_decision": 0}
    MAY_SHORTEN = False
    answers = None
    """There is no server to ask."""

    def __init__(self, rig, waves, decisions, chance):
        self._rig, self._waves, self._decisions, self._chance = rig, iter(waves), iter(decisions), chance
        self.disk = Disk(rig.home, rig.cleanup)
        self._typist = Typist(rig, "decisions", tries=2)
        self._imports = []

    def begin(self, site_file):
        if self._rig.release:
            self._run_released("apply", site_file)
        else:
            self._rig.run("apply", site_file)

    def tend(self):
        """Nothing runs between faults."""

    def faults_to_put_off(self):
        return ()

    def _run_released(self, *arguments):
        self._rig.finish(self._rig.start_released("commands", "-m", "gridtally", *arguments))

    def _next_import(self, count=1):
        """Writes the files of the next waves, and returns the command that imports them."""
        waves, stem = list(islice(self._waves, count)), self._rig.folder / f"import{len(self._imports)}"
        workload.write_sacct(stem, chain.from_iterable(wave.jobs for wave in waves))
        others = (write_files(wave, stem.with_suffix(f".{number}")) for number, wave in enumerate(waves))
        self._imports.append(("import", stem, *chain.from_iterable(others)))
        return self._imports[-1]

    def _trap(self, number, *arguments, place="runs"):
        self._rig.set_trap(place, number)
        process = self._rig.start_command(*arguments)
        return process, bool(self._rig.caught(place, self._rig.patience, lambda: process.poll() is not None))

    def _end_import(self, kill, *, cuts_power):
        """Only this import is typed again, so all that ended before it must be on the disk."""
        command = self._next_import()
        struck = kill(command) and (not cuts_power or self.disk.cut_power())
        self._rig.run(*command)
        return struck

    def _kill_in_transaction(self, command):
        return self._trap(signal.SIGKILL, *command)[1]

    def _kill_at_random(self, command):
        """Some time after it has first written to the books."""
        log = self._rig.home / "books.sqlite-wal"
        process = self._rig.start_command(*command)

        def has_written():
            with contextlib.suppress(FileNotFoundError):
                return log.stat().st_size or process.poll() is not None
            return process.poll() is not None

        within(self._rig.patience, has_written, pause=0.005)
        time.sleep(self._chance.uniform(0, 0.05))
        process.kill()
        return process.wait() == -signal.SIGKILL and log.exists()

    def kill_in_transaction(self):
        return self._end_import(self._kill_in_transaction, cuts_power=False)

    def cut_power_in_transaction(self):
        return self._end_import(self._kill_in_transaction, cuts_power=True)

    def kill_import(self):
        return self._end_import(self._kill_at_random, cuts_power=False)

    def cut_power_in_import(self):
        return self._end_import(self._kill_at_random, cuts_power=True)

    def kill_in_decision(self, *, cuts_power=False):
        self._rig.set_trap("decision", signal.SIGKILL)
        self._typist.add(*next(self._decisions))
        struck = self._rig.caught("decision", self._rig.patience) and (
            not cuts_power or self.disk.cut_power()
        )
        self._typist.finish()
        return bool(struck)

    def cut_power_in_decision(self):
        return self.kill_in_decision(cuts_power=True)

    def upgrade(self):
        """The last release imports two waves. The power fails while this one upgrades its books."""
        for _ in range(2):
            self._run_released(*self._next_import())
        return self._end_import(
            lambda command: self._trap(signal.SIGKILL, *command, place="upgrade")[1], cuts_power=True
        )

    def kill_in_large_import(self):
        """The import itself, or one of the processes that charge for it. A small one starts none."""
        command = self._next_import(self.WAVES["kill_in_large_import"])
        process = self._rig.start_command(*command)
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
        self._rig.run(*command)
        return bool(charging) and struck

    def pause_in_transaction(self):
        """Another import, with later news of the same jobs, has to wait for the lock."""
        paused, struck = self._trap(signal.SIGSTOP, *self._next_import())
        other = self._rig.start_command(*self._next_import())
        time.sleep(2)
        paused.send_signal(signal.SIGCONT)
        self._rig.finish(paused)
        self._rig.finish(other)
        return struck

    def fill_disk(self):
        """The disk fills up under an import that is in its first transaction."""
        command = self._next_import()
        crashed = self._rig.watch_log("commands", "Traceback")
        process, _ = self._trap(signal.SIGSTOP, *command)
        with self.disk.full(process):
            process.send_signal(signal.SIGCONT)
            status = process.wait(self._rig.patience)
        if crashed():
            self._rig.problems.append(("traceback", "an import on a full disk"))
        self._rig.run(*command)
        return status != 0

    def run_commands_at_once(self):
        """Two new imports, the later first and twice, with an old one and a report."""
        earlier, later = self._next_import(), self._next_import()
        commands = (later, later, earlier, self._chance.choice(self._imports), ("balance",))
        processes = [self._rig.start_command(*words) for words in commands]
        overlap = all(process.poll() is None for process in processes)
        for process in processes:
            self._rig.finish(process)
        return overlap

    def change_rate(self, site_file):
        """It is killed while it reprices, and typed again beside an import."""
        _, struck = self._trap(signal.SIGKILL, "apply", site_file)
        again = self._rig.start_command("apply", site_file)
        self._rig.run(*self._next_import())
        self._rig.finish(again)
        return struck

    def end(self):
        self._rig.run(*self._next_import(None))
        for words in self._decisions:
            self._typist.add(*words)
        self._typist.finish()

    def delete_totals(self):
        with contextlib.closing(sqlite3.connect(self._rig.home / "books.sqlite")) as db:
            db.executescript("".join(f"DELETE FROM {table.name};" for table in SUM_TABLES))
