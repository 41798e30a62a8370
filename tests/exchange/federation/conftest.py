import pytest

from tests.exchange.federation.rig import Grid


@pytest.fixture
def grid(tmp_path):
    grid = Grid(tmp_path)
    with grid.ending:
        yield grid
