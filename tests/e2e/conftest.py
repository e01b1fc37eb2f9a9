import pytest

from tests.support.fronts import Fronts


@pytest.fixture
def fronts(tmp_path):
    with Fronts(tmp_path) as made:
        yield made
