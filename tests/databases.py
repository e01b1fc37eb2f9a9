"""The database engines that store and tool tests run on."""

import pytest


@pytest.fixture
def database():
    """The settings that select an empty database."""
    return {}
