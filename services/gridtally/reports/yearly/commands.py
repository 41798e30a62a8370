"""Defines `gridtally report`."""

import re
from datetime import UTC, datetime
from pathlib import Path

import click

from gridtally.atomic_files import whole_file
from gridtally.cli.filters import affiliation_options
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import say, warn
from gridtally.cli.peer_coverage import fail_if_partial, local_option
from gridtally.cli.typos import warn_of_typos
from gridtally.reports.yearly.service.document import document_of
from gridtally.reports.yearly.service.gathering import gather_year
from gridtally.reports.yearly.service.workbook import workbook_of
from gridtally_probe.wire.query_pb2 import Filter, Selection


@click.command()
@click.argument("number", metavar="YEAR", type=click.IntRange(1972, 9998))
@click.option("--funder", multiple=True, metavar="NAME", help="Only projects with this label `funder`.")
@affiliation_options
@click.option(
    "--project", "projects", multiple=True, metavar="NAME", help="Only this project; may be repeated."
)
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the document here, and the spreadsheet beside it.  [default: report-YEAR[-NAME].html]",
)
@local_option
@pass_installation
def report(
    installation: Installation,
    number: int,
    funder: tuple[str, ...],
    filters: list[Filter],
    projects: tuple[str, ...],
    file: Path | None,
    local: bool,
) -> None:
    """Write the yearly report: an HTML document with charts, and its tables as XLSX.

    It shows what was awarded and used, by field, group, funder and project, with active users, utilisation,
    waits, efficiency and energy. Fields and funders are the projects' labels `field` and `funder`. The
    figures are those of `usage` and `statement`. For a PDF, print the document from a browser.
    """
    filters += [Filter(dimension="label.funder", values=funder)] if funder else []
    if file and file.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("it must end in .html", param_hint="--file")
    warn_of_typos(installation.client, Selection(projects=projects), federated=not local)
    today = datetime.now(UTC).astimezone().date()
    year = gather_year(installation.client, number, today, projects, filters, federated=not local)
    warn(*year.warnings)
    words = re.findall(r"\w+", " ".join([*projects, *(name for listed in filters for name in listed.values)]))
    document = file or Path("-".join(["report", str(number), *words])[:60] + ".html")
    contents = {document: document_of(year).encode(), document.with_suffix(".xlsx"): workbook_of(year)}
    for path, content in contents.items():
        with whole_file(path) as stream:
            stream.write(content)
        say(f"Wrote {path}")
    fail_if_partial(year.missing_peers)
