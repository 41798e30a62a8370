"""python -m labs.packaging: installs Gridtally outside the checkout, and uses it there."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import click

from gridtally.operations.stack.processes import free_ports
from labs.roots import CHECKOUT, expect, output, run

JOBS = "examples/2025/jobs.sacct"
SITE = "examples/2025/site.yaml"


class Installation:
    """A virtual environment and a folder to work in, which know nothing of the checkout."""

    def __init__(self, folder, python, *requirement):
        self.folder = folder
        shutil.copytree(CHECKOUT / "examples", folder / "examples")
        ours = ("PYTHON", "GRIDTALLY_HOME", "GRIDTALLY_SE", "GRIDTALLY_TOKEN")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"PATH": f"{folder}/venv/bin:{os.defpath}", "GRIDTALLY_HOME": str(folder / "home")}
        run(python, "-m", "venv", folder / "venv")
        pip = (folder / "venv/bin/pip", "install", "--quiet", "--no-compile")
        run(*pip, *requirement, env=self.env | {"PATH": os.environ["PATH"]})

    def run(self, command, **env):
        return output(*shlex.split(command), cwd=self.folder, env=self.env | env)

    def usage(self, options=""):
        return json.loads(self.run(f"gridtally usage --by project,category --output json {options}"))

    def check_files(self, *packages):
        [libraries] = self.folder.glob("venv/lib/*/site-packages")
        sources = output("git", "ls-files", *packages, cwd=CHECKOUT).splitlines()
        missing = [name for name in sources if not (libraries / name.partition("/")[2]).exists()]
        expect(missing, [], "no file of the sources is missing")

    @contextmanager
    def serving(self, home):
        port, portal = free_ports([0, 0])
        (self.folder / home / "settings.yaml").write_text(f"portal: {{listen: '127.0.0.1:{portal}'}}")
        command = ["gridtally", "serve", "--home", home, "--listen", f"127.0.0.1:{port}"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env) as server:
            try:
                yield f"127.0.0.1:{port}", self.run(f"gridtally login --wait 120 --home {home}").split()[-1]
            finally:
                server.terminate()


def use_the_product(product):
    product.check_files("services/gridtally", "probes/gridtally_probe")
    product.run(f"gridtally apply {SITE}")
    product.run(f"gridtally import {JOBS}")
    expect("48.00 h" in product.run("gridtally explain 1002"), True, "the tutorial's job costs 48 hours")
    product.run("gridtally close 2025-Q1")
    product.run("gridtally invoices 2025-Q1 --pdf invoices")
    starts = [path.read_bytes()[:4] for path in (product.folder / "invoices").iterdir()]
    expect(starts, [b"%PDF"] * 2, "two invoices are printed")
    with product.serving("home") as (_, link):
        browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        expect(b"astro" in browser.open(link).read(), True, "the portal shows a project")


def use_the_stack(product):
    try:
        product.run("gridtally stack up --home stack")
        product.run(f"gridtally apply {SITE} --home stack")
        product.run(f"gridtally import {JOBS} --home stack")
        expect(product.usage("--home stack"), product.usage(), "the stack charges the same")
    finally:
        product.run("gridtally stack down --home stack")


def use_the_probe(probe, product):
    probe.check_files("probes/gridtally_probe")
    product.run(f"gridtally apply {SITE} --home probed")
    token = product.run("gridtally token create --role probe --site north --home probed")
    with product.serving("probed") as (address, _):
        options = f"--server {address} --site north --timezone Europe/Paris"
        probe.run(f"gridtally-probe send {JOBS} {options}", GRIDTALLY_TOKEN=token)
    expect(product.usage("--home probed"), product.usage(), "the probe's jobs are charged the same")


@click.command()
@click.option("--python", default=sys.executable, help="Install on this Python.")
def main(python):
    """Install the wheel, the probe's wheel, and the last commit from its git URL."""
    with tempfile.TemporaryDirectory(prefix="gridtally-packaging-") as name:
        folder, pins = Path(name), f"--constraint={CHECKOUT}/constraints.txt"
        for source in (CHECKOUT, CHECKOUT / "probes"):
            output(sys.executable, "-m", "build", "--outdir", folder, source)
        product = Installation(folder / "wheel", python, pins, *folder.glob("gridtally-*.whl"))
        use_the_product(product)
        use_the_stack(product)
        probe = Installation(folder / "probe", python, pins, *folder.glob("gridtally_probe-*.whl"))
        use_the_probe(probe, product)
        # Without pins, as somebody would who has no checkout.
        use_the_product(Installation(folder / "git", python, f"git+{CHECKOUT.as_uri()}"))


if __name__ == "__main__":
    main()
