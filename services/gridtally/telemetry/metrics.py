"""The Prometheus metrics of this process. No label takes its values from a record or a request."""

from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from gridtally.telemetry.readiness import readiness
from gridtally_probe.wire.ingest_pb2 import Receipt

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_PROCESS = Info("gridtally", "The role and the version of this process.", registry=REGISTRY)
_READY = Gauge("gridtally_ready", "1 while /ready answers 200.", registry=REGISTRY)
_READY.set_function(lambda: not readiness.obstacles())
_RPC = Histogram(
    "gridtally_rpc_seconds",
    "Time to answer a gRPC call.",
    ["method", "status"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=REGISTRY,
)
RPCS_IN_PROGRESS = Gauge("gridtally_rpcs_in_progress", "gRPC calls being answered.", registry=REGISTRY)
_RECORDS = Counter("gridtally_records", "Records booked by this process.", ["outcome"], registry=REGISTRY)
_OUTCOMES = {name: _RECORDS.labels(name) for name in ("accepted", "repeated", "set_aside")}
_FLAGGED = Counter("gridtally_records_flagged", "Accepted records that carry a flag.", registry=REGISTRY)
_DELAY = Histogram(
    "gridtally_booking_delay_seconds",
    "For each batch of records, from its arrival until balances show it.",
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 7200),
    registry=REGISTRY,
)


def announce(role: str) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    _PROCESS.info({"role": role, "version": version("gridtally")})


def observe_rpc(method: str, status: str, seconds: float) -> None:
    _RPC.labels(method, status).observe(seconds)


def observe_booking(receipt: Receipt, seconds: float | None) -> None:
    """Counts a batch's records. `seconds` is the time since the batch arrived, if that is known."""
    for name, counter in _OUTCOMES.items():
        counter.inc(getattr(receipt, name))
    _FLAGGED.inc(receipt.flagged)
    # Heartbeats would outnumber the batches that matter.
    if seconds is not None and (receipt.accepted or receipt.repeated):
        _DELAY.observe(max(seconds, 0))  # The broker's clock may be ahead.
