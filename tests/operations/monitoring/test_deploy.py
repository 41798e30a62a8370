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

from gridtally.app.main import main
from gridtally.operations.stack import compose
from gridtally.streams.worker import STOP_SECONDS
from gridtally.values.models import parse_yaml
from tests.operations.monitoring.panels import DEPLOY
from tests.operations.monitoring.processes import rules
from tests.settings import Settings


def needs(program, source):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}, from {source}")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def parse(arguments):
    """Raises unless `gridtally` takes this command line."""
    command, context, rest = main, main.context_class(main), list(arguments)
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
    manual = (DEPLOY.parent / "docs/how-to/monitoring.md").read_text()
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


@pytest.fixture
def compose_file():
    file = DEPLOY.parent / "docker-compose.yml"
    return json.loads(run("docker-compose", "--file", file, "config", "--format", "json").stdout)


@needs("docker-compose", "conda-forge")
def test_compose_is_valid_and_loads_the_dashboards(compose_file):
    services = compose_file["services"]
    for name in ("dashboards-install", "worker", "server"):
        parse(services[name]["command"])
    loader, port = services["dashboards-install"], services["dashboards"]["environment"]["SERVER_PORT"]
    assert loader["command"][:3] == ["dashboards", "install", f"http://127.0.0.1:{port}"]
    assert "dashboards" in loader["depends_on"]
    settings = parse_yaml(Settings, compose_file["configs"]["settings"]["content"].encode(), "settings")
    assert settings.monitoring.listen


@needs("docker-compose", "conda-forge")
def test_compose_survives_podman_hiding_files_under_volumes_and_splitting_arguments(compose_file):
    services = compose_file["services"]
    for service in (services["server"], services["worker"]):
        [settings] = (config["target"] for config in service["configs"])
        assert service["environment"]["GRIDTALLY_SETTINGS"] == settings
        assert not any(settings.startswith(volume["target"]) for volume in service["volumes"])
    for name in ("kafka", "opensearch"):
        assert not any(" " in argument for argument in services[name]["healthcheck"]["test"])


@needs("docker-compose", "conda-forge")
def test_compose_asks_for_a_generated_password_wherever_it_listens(compose_file, tmp_path):
    services = compose_file["services"]
    search, dashboards = services["opensearch"]["environment"], services["dashboards"]["environment"]
    assert search["network.host"] == dashboards["SERVER_HOST"] == "127.0.0.1"
    assert {services[name]["network_mode"] for name in ("gate", "opensearch", "dashboards")} == {
        "service:search"
    }
    forwarded = dict(compose.gate.make_context("gate", services["gate"]["command"][1:]).params["ports"])
    assert forwarded == {9200: int(search["http.port"]), 5601: int(dashboards["SERVER_PORT"])}
    assert {port["target"] for port in services["search"]["ports"]} == set(forwarded)
    assert {service["user"].partition(":")[2] for service in services.values()} == {"60578"}

    def prepare(folder):
        folder.mkdir(exist_ok=True)
        compose.main(["prepare", str(folder)], standalone_mode=False)
        assert not any(path.stat().st_mode & 0o007 for path in (folder, *folder.iterdir()))
        return {path.name: path.read_text() for path in folder.iterdir()}

    ours, theirs = prepare(tmp_path / "ours"), prepare(tmp_path / "theirs")
    assert prepare(tmp_path / "ours") == ours
    assert not set(ours.values()) & set(theirs.values())
    kafka = dict(line.split("=", 1) for line in ours["kafka.properties"].splitlines())
    protocols = dict(pair.split(":") for pair in kafka["listener.security.protocol.map"].split(","))
    assert {protocols[listener.split(":")[0]] for listener in kafka["listeners"].split(",")} == {
        "SASL_PLAINTEXT"
    }
