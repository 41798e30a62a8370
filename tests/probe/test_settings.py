import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.rpc import Tls
from gridtally_probe.settings import load
from gridtally_probe.wire.usage_pb2 import SCHEDULER_HTCONDOR, SCHEDULER_SLURM

NAMES = "site: idris\ncluster: jz\n"


@pytest.fixture
def settings(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "probe.yaml").write_text(text, encoding)
        return load(str(tmp_path / "probe.yaml"))

    return read


def test_a_bare_section_chooses_the_scheduler(settings):
    assert settings(NAMES + "slurm:").source().scheduler == SCHEDULER_SLURM
    assert settings(NAMES + "htcondor:").source().scheduler == SCHEDULER_HTCONDOR


def test_settings_as_people_save_them(settings):
    text = NAMES + "poll_seconds: '30'\nserver:\n  address: localhost:7000\n  tls: yes\n"
    clean = settings(text)
    assert (clean.poll_seconds, clean.server.tls) == (30, Tls())
    assert settings(text.replace("\n", "\r\n"), "utf-8-sig") == settings(text, "utf-16") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "should hold keys"),
        ("cluster: jz", "missing required field `site`"),
        ("site: a/b", "site: 'a/b' cannot be a name"),
        ("site: idris\nslurm:", "cluster: is missing"),
        (NAMES + "site: other", ":3: site: this key appears twice"),
        (NAMES + "kafka: [", ":4: not valid YAML"),
        (NAMES + "slurm:\nhtcondor:", "one scheduler"),
        (NAMES + "poll_seconds: 0", ":3: poll_seconds: Expected `int` >= 1"),
        (NAMES + "format_version: 2", "format_version"),
        (NAMES + "timezone: Paris", "timezone: 'Paris' is not known"),
        (NAMES + "spool: {limit_mb: 5}", "spool.limit_mb: unknown key. Did you mean limit_mib"),
        (NAMES + "slurm: {zzz: 5}", "slurm.zzz: unknown key. The keys are"),
        (NAMES + "kafka: {bootstrap: 'k:1', sasl_password: hunter2}", "Did you mean sasl_password_file"),
        (NAMES + "kafka: {bootstrap: 'k:1', sasl_user: me}", "go together"),
        (NAMES + "server: {address: 'k:1', tls: {ca_file: [x]}}", "server.tls.ca_file: Expected `str"),
        ("site: " + "[" * 5000, "nest"),
        ("site: " + "[" * 50 + "]" * 50, "nested more than 20 deep"),
        (NAMES + "timezone: 2026-13-01", ":3: timezone: not a valid timestamp"),
        ("#" * 70_000, "larger than"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_names_the_file_and_the_key(settings, text, message):
    with pytest.raises(InputError, match=f"probe.yaml.*{message}") as caught:
        settings(text)
    assert "hunter2" not in str(caught.value)
