import pytest

from tests.probe.broker import secured_broker
from tests.probe.rig import Inbox, make_certificates


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in ("GRIDTALLY_SERVER", "GRIDTALLY_TOKEN", "GRIDTALLY_PROBE_SETTINGS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    """The probe's tests stop their broker, so they do not use the shared one."""
    with secured_broker(tmp_path_factory.mktemp("broker"), certificates) as server:
        yield server
