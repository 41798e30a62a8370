"""The files under deploy/, each checked by the program that will read it."""

import configparser
import json
import shlex
import shutil
import subprocess
import sys

import click
import pytest
import yaml

from gridtally.cli.main import main
from gridtally.core.forms import parse_yaml
from gridtally.settings import Settings
from gridtally.streams.worker import STOP_SECONDS
from tests.monitoring.panels import DEPLOY
from tests.monitoring.processes import rules


def needs(program, source):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}, from {source}")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def parse(arguments):
    """Raises unless `gridtally` takes this command line."""
    command, context, rest = main, click.Context(main), list(arguments)
    while isinstance(command, click.Group):
        command = command.get_command(context, rest.pop(0))
    command.make_context("gridtally", rest, context)


@needs("promtool", "Debian's prometheus package")
def test_promtool_accepts_the_rules_and_their_tests_pass():
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", DEPLOY / "prometheus/gridtally.rules.test.yml")


def test_every_rule_is_seen_to_fire_and_is_in_the_manual():
    tests = yaml.safe_load((DEPLOY / "prometheus/gridtally.rules.test.yml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if "exp_alerts" in case}
    assert fired == {rule["alert"] for rule in rules()}
    manual = (DEPLOY.parent / "docs/operations.md").read_text()
    assert [name for name in fired if f"`{name}`" not in manual] == []


@needs("systemd-analyze", "Debian's systemd package")
@pytest.mark.parametrize("name", ["gridtally-server.service", "gridtally-worker@.service"])
def test_systemd_accepts_the_unit_and_finds_it_hardened(name, tmp_path):
    text = (DEPLOY / "systemd" / name).read_text()
    unit = tmp_path / name.replace("@", "@1")
    unit.write_text(text.replace("/opt/gridtally/bin/gridtally", sys.executable))
    # An unknown key is only a warning.
    assert unit.name not in run("systemd-analyze", "verify", unit).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    sections = configparser.ConfigParser(strict=False, interpolation=None)
    sections.read_string(text)
    parse(shlex.split(sections["Service"]["ExecStart"])[1:])
    assert sections.getint("Service", "TimeoutStopSec") > STOP_SECONDS


@needs("docker-compose", "conda-forge")
def test_compose_is_valid_and_loads_the_dashboards():
    file = DEPLOY.parent / "docker-compose.yml"
    config = json.loads(run("docker-compose", "--file", file, "config", "--format", "json").stdout)
    own = {name: each for name, each in config["services"].items() if "build" in each}
    for service in own.values():
        parse(service["command"])
    loader = own["dashboards-install"]
    assert loader["command"][:3] == ["dashboards", "install", "http://dashboards:5601"]
    assert "dashboards" in loader["depends_on"]
    assert parse_yaml(
        Settings, config["configs"]["settings"]["content"].encode(), "settings"
    ).monitoring.listen
