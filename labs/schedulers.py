"""python -m labs.schedulers: runs the tests that need a scheduler on the versions in newer Debian suites."""

import click

from labs.roots import TESTS, Root, root_options
from tests.servers import software

PACKAGES = (
    *("slurmctld", "slurmd", "slurm-client", "slurmdbd", "mariadb-server", "munge", "condor"),
    *("ca-certificates", "iproute2", "procps", "python3-venv", "tzdata"),
)


@click.command(context_settings={"ignore_unknown_options": True})
@root_options
@click.option("--suite", "suites", multiple=True, default=["trixie", "sid"], show_default=True)
@click.argument("pytest_options", nargs=-1)
def main(folder, mirror, suites, pytest_options):
    """Run the probes, init, holds, enforcement and the submit checks on each suite's Slurm and HTCondor."""
    servers = software().kafka.parent
    for suite in suites:
        root = Root.of(suite, folder, mirror)
        root.install(*PACKAGES)
        root.install_tests()
        root.run("dpkg-query", "--show", "slurmctld", "condor", "mariadb-server", "python3")
        pytest = (
            "env",
            f"GRIDTALLY_CACHE={servers}",
            f"{TESTS}/bin/pytest",
            "-p",
            "no:cacheprovider",
            "-m",
            "scheduler",
        )
        root.run(
            *pytest, "tests/probe", "tests/scheduling", *pytest_options, options=[f"--bind-ro={servers}"]
        )


if __name__ == "__main__":
    main()
