"""Has Gratia's own probe library post to our collector, set up as the manual says, with TLS and without."""

import os
from xml.etree import ElementTree

import click
import trustme

from labs.roots import run
from tests.exchange.feeds.scenes import other_centre
from tests.exchange.feeds.test_serving import PATH, SECRET, collector

PROBE = """
import sys
from gratia.common import Gratia
Gratia.Initialize(sys.argv[1])
record = Gratia.UsageRecord("Batch")
record.LocalJobId("42")
record.LocalUserId("ann")
record.VOName("astro")
record.ReportableVOName("astro")
record.StartTime("2026-01-05T00:00:00Z")
record.EndTime("2026-01-05T01:00:00Z")
record.WallDuration(3600)
record.Processors(8)
Gratia.Send(record)
"""


def check_gratia_probe(source, python, centre):
    authority = trustme.CA()
    ca_file = str(centre.write(authority.cert_pem.bytes()))
    own = str(centre.write(authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()))
    probes = {"slurm:ce.example.org": {"site": "north", "secret_file": str(centre.write(SECRET))}}
    for use_ssl, server in (("0", {}), ("1", {"tls": {"cert_file": own, "key_file": own}})):
        with other_centre(centre, f"ssl{use_ssl}") as books, collector(books, probes, **server) as url:
            host, folder = url.partition("//")[2].strip("/"), str(books.folder)
            settings = dict.fromkeys(("SOAPHost", "CollectorHost", "SSLHost", "SSLRegistrationHost"), host)
            settings |= dict.fromkeys(("CollectorService", "SSLCollectorService"), f"/{SECRET}{PATH}")
            settings |= dict.fromkeys(("WorkingFolder", "DataFolder", "LogFolder"), folder)
            settings |= {
                "UseSSL": use_ssl,
                "UseGratiaCertificates": "0",
                "CertificateFile": own,
                "KeyFile": own,
            }
            settings |= {
                "ProbeName": next(iter(probes)),
                "SiteName": "NORTH",
                "Grid": "Local",
                "EnableProbe": "1",
            }
            settings |= {
                "MaxPendingFiles": "100",
                "GratiaExtension": "gratia.xml",
                "DebugLevel": "0",
                "LogLevel": "2",
            }
            path = books.write(ElementTree.tostring(ElementTree.Element("ProbeConfiguration", settings)))
            environment = os.environ | {"PYTHONPATH": str(source / "common"), "SSL_CERT_FILE": ca_file}
            run(python, "-W", "ignore", "-c", PROBE, path, env=environment, cwd=folder)
            if [row["cpu_seconds"] for row in books.rows("jobs")] != [8 * 3600]:
                raise click.ClickException(f"the job of a Gratia probe with UseSSL={use_ssl} did not arrive")
        click.echo(f"Gratia's probe with UseSSL={use_ssl}: its job arrived")
