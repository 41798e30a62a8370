"""Sets Kafka's ACLs: the service may use all its topics, and a probe may write only to its site's.

`admin` logs in as somebody who may create topics and ACLs. A principal is written `User:NAME`.
Each function can be repeated.
"""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from gridtally.ledger.intake.validation import source_fault
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.group import group_id
from gridtally.streams.topics import TIMEOUT_SECONDS, admin_client, full_name, kafka_error
from gridtally_probe.errors import InputError
from gridtally_probe.kafka import create_site_topic, site_topic

# Each implies the right to describe. Deleting records takes DELETE.
SERVICE_OPERATIONS = ("CREATE", "READ", "WRITE", "DELETE", "ALTER_CONFIGS")


def allow_service(admin: KafkaSettings, principal: str) -> list[str]:
    """Gives servers and workers their rights. Returns the probes that may no longer write `PREFIX.usage`."""
    _check_principal(principal)
    usage, topics = full_name(admin, "usage"), f"{admin.prefix}."
    with admin_client(admin, f"give {principal} the service's rights") as client:
        # First, because workers take their new rights as the sign that the topic is the service's alone.
        services = _writers(client, full_name(admin, "charges")) | {principal}
        probes = sorted(_writers(client, usage) - services)
        for probe in probes:
            _forbid_writing(client, usage, probe)
        rights = [
            _acl(principal, operation, ResourceType.TOPIC, topics, ResourcePatternType.PREFIXED)
            for operation in SERVICE_OPERATIONS
        ]
        _grant(client, [*rights, _acl(principal, "READ", ResourceType.GROUP, group_id(admin))])
    return probes


def allow_probe(admin: KafkaSettings, site: str, principal: str) -> str:
    """Creates the site's topic, lets the principal write to it, and returns its name.

    `PREFIX.usage` must exist, since it gives the numbers of partitions and replicas.
    """
    _check_principal(principal)
    topic = _checked_topic(admin, site)
    with admin_client(admin, f"let {principal} write to {topic}") as client:
        try:
            create_site_topic(client, admin.prefix, site, TIMEOUT_SECONDS)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise kafka_error(admin, f"create {topic}", error.args[0]) from error
            raise InputError(
                f"Kafka at {admin.bootstrap} has no topic {full_name(admin, 'usage')}. "
                "Start a worker, which creates it, and then add the probes"
            ) from error
        _grant(client, [_acl(principal, "WRITE", ResourceType.TOPIC, topic)])
    return topic


def revoke_probe(admin: KafkaSettings, site: str, principal: str) -> bool:
    """Returns False if the probe had no such right. The topic stays, so its messages are still booked."""
    _check_principal(principal)
    topic = _checked_topic(admin, site)
    with admin_client(admin, f"stop {principal} from writing to {topic}") as client:
        return _forbid_writing(client, topic, principal)


def _check_principal(principal: str) -> None:
    kind, _, name = principal.partition(":")
    if not kind or name in ("", "*"):
        raise InputError(f"{principal!r} is not one principal, such as User:probe-north")


def _checked_topic(admin: KafkaSettings, site: str) -> str:
    if fault := source_fault(site, "-"):
        raise InputError(fault)
    return site_topic(admin.prefix, site)


def _acl(
    principal: str,
    operation: str,
    kind: ResourceType,
    name: str,
    pattern: ResourcePatternType = ResourcePatternType.LITERAL,
) -> AclBinding:
    return AclBinding(kind, name, pattern, principal, "*", AclOperation[operation], AclPermissionType.ALLOW)


def _grant(client: AdminClient, rights: Iterable[AclBinding]) -> None:
    for created in client.create_acls(list(rights), request_timeout=TIMEOUT_SECONDS).values():
        created.result()


def _writers(client: AdminClient, topic: str) -> set[str]:
    rights = client.describe_acls(_write_acls(topic, None), request_timeout=TIMEOUT_SECONDS).result()
    return {right.principal for right in rights}


def _forbid_writing(client: AdminClient, topic: str, principal: str) -> bool:
    rights = _write_acls(topic, principal)
    (deleted,) = client.delete_acls([rights], request_timeout=TIMEOUT_SECONDS).values()
    return bool(deleted.result())


def _write_acls(topic: str, principal: str | None) -> AclBindingFilter:
    """Matches the rights to write to the topic from any host. None stands for any principal."""
    resource = (ResourceType.TOPIC, topic, ResourcePatternType.LITERAL)
    return AclBindingFilter(*resource, principal, None, AclOperation.WRITE, AclPermissionType.ALLOW)  # type: ignore[arg-type]
