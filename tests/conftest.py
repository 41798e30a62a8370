import os

import pytest

from tests import servers

pytest.register_assert_rewrite("tests.operations.upgrades.released")
pytest_plugins = ["tests.centre", "tests.api.fixtures", "tests.web.browser"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs three processes. Two share the streaming tests, and only one starts Slurm."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        needs = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if "slurm_lab" in needs:
            group = "slurm"
            item.add_marker(pytest.mark.scheduler)
        elif item.get_closest_marker("servers") and needs & {"kafka", "opensearch", "streaming"}:
            group = "streaming-1" if item.nodeid < "tests/people/privacy" else "streaming-2"
        else:
            group = item.nodeid.partition(".py")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The bootstrap address of a broker that all tests share."""
    if given := os.environ.get("GRIDTALLY_TEST_KAFKA"):
        yield given
        return
    with servers.any_kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture(scope="session")
def opensearch(tmp_path_factory):
    """The URL of a node that all tests share."""
    if given := os.environ.get("GRIDTALLY_TEST_OPENSEARCH"):
        yield given
        return
    with servers.any_opensearch(tmp_path_factory.mktemp("opensearch")) as url:
        yield url


@pytest.fixture
def prefix():
    """Keeps a test's topics and indices apart from all others."""
    return servers.unique_prefix()
