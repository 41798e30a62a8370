import pytest

from gridtally_probe import settings
from tests.probe.slurm.lab import slurm_lab  # noqa: F401


@pytest.fixture(autouse=True)
def _no_probe_of_this_host(monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "DEFAULT_PATH", str(tmp_path / "no-probe.yaml"))
