"""Whether a server is ready for work. Each check answers within a few seconds."""

import contextlib
import socket

import grpc
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridtally.settings.servers import KafkaSettings, OpenSearchSettings
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.streams.topics import client_config
from gridtally_probe.errors import GridtallyError

TIMEOUT_SECONDS = 3


def kafka_is_ready(kafka: KafkaSettings) -> bool:
    host, _, port = kafka.bootstrap.rpartition(":")
    try:
        # The client would spend its whole timeout on a closed port.
        socket.create_connection((host, int(port)), TIMEOUT_SECONDS).close()
        admin = AdminClient(client_config(kafka))
        return bool(admin.list_topics(timeout=TIMEOUT_SECONDS).brokers)
    except (OSError, KafkaException, GridtallyError):
        return False


def opensearch_is_ready(opensearch: OpenSearchSettings) -> bool:
    access = opensearch.access() | {"timeout": TIMEOUT_SECONDS}
    with contextlib.closing(Cluster(opensearch.url, **access)) as cluster:
        try:
            return cluster.request("GET", "/_cluster/health")["status"] in ("yellow", "green")
        except GridtallyError:
            return False


def server_is_ready(address: str) -> bool:
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check  # type: ignore[attr-defined]
        try:
            answer = check(health_pb2.HealthCheckRequest(), timeout=TIMEOUT_SECONDS)
        except grpc.RpcError:
            return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)
