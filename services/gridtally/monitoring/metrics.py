"""What this process counts and times. No label takes its values from a record or a request."""

from importlib.metadata import version

from prometheus_client import CollectorRegistry, Gauge, Histogram, Info, ProcessCollector

from gridtally.monitoring.readiness import readiness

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


def announce(role: str) -> None:
    _PROCESS.info({"role": role, "version": version("gridtally")})


def observe_rpc(method: str, status: str, seconds: float) -> None:
    """`method` is one that the server has, and `status` the name of a gRPC status, such as OK."""
    _RPC.labels(method, status).observe(seconds)
