import pytest

from gridtally.cli import remote
from tests.api.rig import Authority, populate, served


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for key in (*remote.KEYS, "token", "client_file", "settings"):
        monkeypatch.delenv(f"GRIDTALLY_{key.upper()}", raising=False)
    monkeypatch.setattr(remote, "CLIENT_FILE", str(tmp_path / "client.yaml"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Tests of one module share it, so they add tokens and change nothing else."""
    with served(tmp_path_factory.mktemp("busy")) as centre:
        yield populate(centre)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def stranger(tmp_path_factory):
    """An authority that nobody trusts."""
    return Authority(tmp_path_factory.mktemp("stranger"))
