"""Writes a service's log to standard error, as lines for people or as one JSON object a line."""

import logging
import re
import sys
import threading
from datetime import UTC, datetime
from types import TracebackType

import msgspec

from gridtally.operations.monitoring.settings import MonitoringSettings

# These libraries warn of errors that reach the caller anyway, with URLs and bodies that hold secrets.
QUIET = ("opensearch", "opensearchpy.trace", "urllib3")
_CREDENTIALS = re.compile(r"(?<=://)[^\s/]{1,500}(?=@)|(?:(?<=Bearer )|(?<=Basic ))[\w.~+/=-]{16,}")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _masked(text: str) -> str:
    """Hides credentials, which can get into a message when it quotes a library's error."""
    return _CREDENTIALS.sub("***", text).encode(errors="backslashreplace").decode()


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indenting and escaping keep a job's name from passing for an entry or driving a terminal.
        text = _masked(super().format(record)).replace("\n", "\n    ")
        return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": _masked(record.getMessage()),
        }
        if record.exc_info and record.exc_info[0]:
            entry["exception"] = _masked(self.formatException(record.exc_info))
        return msgspec.json.encode(entry).decode()


def start_logging(settings: MonitoringSettings, role: str) -> None:
    handler = logging.StreamHandler()
    as_json = settings.log_format == "json"
    handler.setFormatter(_Json(role) if as_json else _Text("%(asctime)s %(levelname)s %(message)s"))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for name in ("gridtally", "gridtally_probe"):
        logging.getLogger(name).setLevel(level)
    for name in QUIET:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    sys.excepthook = _log_bug
    threading.excepthook = lambda bug: _log_bug(bug.exc_type, bug.exc_value, bug.exc_traceback)


def _log_bug(kind: type[BaseException], error: BaseException | None, _: TracebackType | None) -> None:
    if kind is not SystemExit:
        logging.getLogger(__name__).critical("stopped by %s", kind.__name__, exc_info=error)
