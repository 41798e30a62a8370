"""Gives Gridtally's principals the least that they need on a Kafka cluster. See docs/access.md.

    python deploy/kafka/acls.py admin.yaml --service User:gridtally --probe User:probe-north

admin.yaml is a settings file whose `kafka` section logs in as somebody who may create ACLs.
Running it again changes nothing, and it removes no ACL.
"""

from collections.abc import Iterator
from pathlib import Path

import click
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from gridtally.cli.context import Program
from gridtally.core.forms import Form, parse_yaml
from gridtally.settings import KafkaSettings
from gridtally.streams.topics import TIMEOUT_SECONDS, client_config, kafka_fault

# Kind of resource, its name after "PREFIX.", operations. READ and WRITE imply DESCRIBE.
PROBE = [("TOPIC", "usage", "WRITE")]
SERVICE = [
    ("TOPIC", "usage", "CREATE READ WRITE"),
    ("TOPIC", "charges", "CREATE READ WRITE"),
    ("TOPIC", "rejects", "CREATE WRITE"),
    ("TOPIC", "alerts", "CREATE WRITE"),
    ("GROUP", "workers", "READ"),
]


class AdminSettings(Form):
    kafka: KafkaSettings


def bindings(prefix: str, principal: str, rules: list[tuple[str, str, str]]) -> Iterator[AclBinding]:
    for kind, name, operations in rules:
        for operation in operations.split():
            yield AclBinding(
                ResourceType[kind],
                f"{prefix}.{name}",
                ResourcePatternType.LITERAL,
                principal,
                "*",
                AclOperation[operation],
                AclPermissionType.ALLOW,
            )


@click.command(cls=Program, help=__doc__)
@click.argument("settings", type=click.Path(path_type=Path))
@click.option("--service", "services", multiple=True, metavar="User:NAME", help="Of servers and workers.")
@click.option("--probe", "probes", multiple=True, metavar="User:NAME")
def main(settings: Path, services: tuple[str, ...], probes: tuple[str, ...]) -> None:
    kafka = parse_yaml(AdminSettings, settings.read_bytes(), str(settings)).kafka
    holders = [(each, SERVICE) for each in services] + [(each, PROBE) for each in probes]
    if not holders:
        raise click.UsageError("name a --service or a --probe")
    wanted = dict.fromkeys(acl for who, rules in holders for acl in bindings(kafka.prefix, who, rules))
    admin = AdminClient(client_config(kafka))
    for acl, created in admin.create_acls(list(wanted), request_timeout=TIMEOUT_SECONDS).items():
        try:
            created.result()
        except KafkaException as error:
            raise kafka_fault(kafka, f"create an ACL for {acl.principal}", error.args[0]) from error
        click.echo(f"{acl.principal} may {acl.operation.name} {acl.restype.name.lower()} {acl.name}")


if __name__ == "__main__":
    main()
