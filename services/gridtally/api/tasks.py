"""Runs a server's periodic tasks. Several servers may do the same task at once.

A feature's `tasks.py` has a function `tasks(service)`, which returns the tasks that the settings ask for.
"""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from gridtally.api.service import Service
from gridtally.features import load_all
from gridtally_probe.errors import GridtallyError

log = logging.getLogger(__name__)


class Task(NamedTuple):
    name: str
    every_seconds: float
    work: Callable[[], object]


def all_tasks(service: Service) -> list[Task]:
    modules = [module for module in load_all(service.features, "tasks") if hasattr(module, "tasks")]
    return [task for module in modules for task in module.tasks(service)]


def start_task(task: Task, stop: threading.Event) -> None:
    """Repeats a task in a daemon thread. Every task survives being cut short, so none delays the exit."""

    def repeat() -> None:
        last_error = ""
        while not stop.is_set():
            try:
                task.work()
                last_error = ""
            except GridtallyError as error:
                if str(error) != last_error:
                    log.warning("%s: %s", task.name, error)
                last_error = str(error)
            except Exception:
                if not stop.is_set():
                    log.exception("%s failed", task.name)
            stop.wait(task.every_seconds)

    threading.Thread(target=repeat, name=task.name, daemon=True).start()
