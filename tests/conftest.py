import os

import pytest

from tests import servers

pytest.register_assert_rewrite("tests.books.released")
pytest_plugins = ["tests.centre"]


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
