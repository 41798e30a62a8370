"""Gives Gridtally's principals the least that they need on a Kafka cluster. See docs/how-to/access.md.

    python deploy/kafka/acls.py admin.yaml --service User:gridtally
    python deploy/kafka/acls.py admin.yaml --probe north=User:probe-north

admin.yaml is a settings file whose `kafka` section logs in as somebody who may create topics and ACLs.
Running it again changes nothing.
"""

from pathlib import Path

import click

from gridtally.cli.installation import Program
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.acls import allow_probe, allow_service, revoke_probe
from gridtally.values.models import StrictModel, parse_yaml

Probes = list[tuple[str, str]]


class AdminSettings(StrictModel):
    kafka: KafkaSettings


def with_sites(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Probes:
    parts = [text.partition("=") for text in texts]
    # The principal of a certificate has equals signs of its own, but no site has a colon.
    if any(":" in site or not principal for site, _, principal in parts):
        raise click.BadParameter("name the probe's site too, as in north=User:probe-north")
    return [(site, principal) for site, _, principal in parts]


@click.command(cls=Program, help=__doc__)
@click.argument("settings", type=click.Path(path_type=Path))
@click.option("--service", "services", multiple=True, metavar="User:NAME", help="Of servers and workers.")
@click.option("--probe", "probes", multiple=True, metavar="SITE=User:NAME", callback=with_sites)
@click.option("--revoke", "revoked", multiple=True, metavar="SITE=User:NAME", callback=with_sites)
def main(settings: Path, services: tuple[str, ...], probes: Probes, revoked: Probes) -> None:
    admin = parse_yaml(AdminSettings, settings.read_bytes(), str(settings)).kafka
    if not (services or probes or revoked):
        raise click.UsageError("give --service, --probe or --revoke")
    for principal in services:
        for probe in allow_service(admin, principal):
            click.echo(f"{probe} may no longer write to {admin.prefix}.usage")
        click.echo(f"{principal} may use the topics {admin.prefix}.*")
    for site, principal in probes:
        click.echo(f"{principal} may write to {allow_probe(admin, site, principal)}")
    for site, principal in revoked:
        if not revoke_probe(admin, site, principal):
            raise click.ClickException(f"{principal} is not a probe of site {site}")
        click.echo(f"{principal} may no longer write the usage of site {site}")


if __name__ == "__main__":
    main()
