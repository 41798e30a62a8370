import pytest

from tests.federation.rig import Grid


@pytest.fixture
def grid(tmp_path):
    grid = Grid(tmp_path)
    with grid.ending:
        yield grid
