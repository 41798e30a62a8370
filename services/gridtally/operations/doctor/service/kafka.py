"""Checks Kafka: the service's rights, the topics' replicas and settings, and the workers."""

from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]

from gridtally.operations.doctor import rules
from gridtally.operations.doctor.rules import Partition, guarded, judged
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.acls import SERVICE_OPERATIONS
from gridtally.streams.group import group_id, lag
from gridtally.streams.topics import RETENTION, TIMEOUT_SECONDS, admin_client, full_name, topics_of
from gridtally.values.amounts import count
from gridtally_probe.wire.doctor_pb2 import Finding

LONG_BACKLOG_BATCHES = 1000
_GIVE_RIGHTS = "Give the service its rights with deploy/kafka/acls.py, as docs/how-to/access.md says."
_SEE_VERSION = "See that it is {}.{}, with which Gridtally has run.".format(
    *rules.VERSIONS_THAT_HAVE_RUN["Kafka"][1]
)
_SAFEGUARDS = ("retention.ms", "retention.bytes", "cleanup.policy", "flush.messages")


def check_kafka(kafka: KafkaSettings) -> Iterator[Finding]:
    with admin_client(kafka, "list topics") as admin:
        cluster = admin.list_topics(timeout=TIMEOUT_SECONDS)
        brokers, named = len(cluster.brokers), [name.strip() for name in kafka.bootstrap.split(",")]
        detail = f"{count(brokers, 'broker')} up, and {len(named)} in `kafka.bootstrap`"
        remedy = "Name several, so that Gridtally can start while one is down."
        yield judged("Kafka", len(named) > 1 or brokers == 1, detail, remedy, "warning")
        yield from _check_broker(admin, min(cluster.brokers))
        offsets = cluster.topics.get("__consumer_offsets")
        copies = [len(part.replicas) for part in offsets.partitions.values()] if offsets else []
        yield rules.offsets_finding(min(copies, default=0), brokers)
        for topic in RETENTION:
            if (own := full_name(kafka, topic)) not in cluster.topics:
                remedy = f"Start a worker, which creates it. If it exists: {_GIVE_RIGHTS}"
                yield judged("Kafka topics", False, f"{own} is missing or hidden", remedy)
                continue
            for name in topics_of(kafka, topic, cluster.topics):
                checks = _check_topic(kafka, admin, name, brokers, holds_jobs=topic in ("usage", "charges"))
                yield from guarded("Kafka topics", checks, _GIVE_RIGHTS)
    yield from guarded("workers", _check_workers(kafka), _GIVE_RIGHTS)


def _settings_of(admin: AdminClient, kind: ResourceType, name: str) -> dict[str, str]:
    [answer] = admin.describe_configs([ConfigResource(kind, name)], request_timeout=TIMEOUT_SECONDS).values()
    return {key: entry.value or "" for key, entry in answer.result().items()}


def _check_broker(admin: AdminClient, broker: int) -> Iterator[Finding]:
    try:
        settings = _settings_of(admin, ResourceType.BROKER, str(broker))
    except KafkaException as error:
        if error.args[0].code() != KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            raise
        yield judged("Kafka ACLs", True, "Kafka refuses what the service has no right to", "")
        yield judged(
            "Kafka version", False, "the service may not read a broker's settings", _SEE_VERSION, "unchecked"
        )
        return
    is_guarded = settings.get("authorizer.class.name")
    detail = "Kafka has an authorizer" if is_guarded else "there are none, so any client can write any usage"
    remedy = "Turn on Kafka's authorizer, and set the ACLs of docs/how-to/access.md."
    yield judged("Kafka ACLs", is_guarded, detail, remedy, "warning")
    # Kafka's client does not tell the version, but only brokers before 4.0 have this setting.
    if version := settings.get("inter.broker.protocol.version"):
        yield rules.version_finding("Kafka", version)
    else:
        detail = "Kafka is 4.0 or later, and does not tell its client which"
        yield judged("Kafka version", False, detail, _SEE_VERSION, "unchecked")


def _check_topic(
    kafka: KafkaSettings, admin: AdminClient, name: str, brokers: int, *, holds_jobs: bool
) -> Iterator[Finding]:
    with admin_client(kafka, f"describe {name}"):
        options: Any = {"include_authorized_operations": True, "request_timeout": TIMEOUT_SECONDS}
        description = admin.describe_topics(TopicCollection([name]), **options)[name].result()
        allowed = {operation.name for operation in description.authorized_operations}
        missing = ", ".join(right for right in SERVICE_OPERATIONS if right not in allowed)
        yield judged("Kafka rights", not missing, f"{name}: {missing or 'no right'} is missing", _GIVE_RIGHTS)
        settings = _settings_of(admin, ResourceType.TOPIC, name)
    partitions = [
        Partition(bool(part.leader) and part.leader.id >= 0, len(part.replicas), len(part.isr))
        for part in description.partitions
    ]
    yield rules.replication_finding(name, partitions, int(settings["min.insync.replicas"]), brokers)
    if holds_jobs:
        needed = {key: value for key, value in RETENTION["usage"].items() if key in _SAFEGUARDS}
        needed["unclean.leader.election.enable"] = "false"
        yield rules.settings_finding("Kafka settings", name, settings, needed)


def _check_workers(kafka: KafkaSettings) -> Iterator[Finding]:
    with admin_client(kafka, "describe the workers") as admin:
        [answer] = admin.describe_consumer_groups([group_id(kafka)], request_timeout=TIMEOUT_SECONDS).values()
        try:
            workers = len(answer.result().members)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            workers = 0
    remedy = "Start `gridtally worker`. Until then nothing is booked, and nothing is lost."
    yield judged("workers", workers, f"{count(workers, 'worker')} running", remedy)
    waiting = sum(lag(kafka).values())
    remedy = "Read the workers' logs, or add workers. Balances are late until this is booked."
    yield judged(
        "backlog", waiting < LONG_BACKLOG_BATCHES, f"batches that wait: {waiting:,}", remedy, "warning"
    )
