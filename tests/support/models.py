"""The real embedding model, downloaded once to the developer's cache."""

import os

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from mcp_server.settings import Settings
from slots.search.embedding.download import pull
from slots.search.embedding.model import Model, ModelError

DEFAULT_MODEL = Settings.model_fields["model"].default


@pytest.fixture(scope="session")
def model_folder():
    cache = user_cache_path("ariel-tests", appauthor=False, ensure_exists=True)
    model = Model.of(DEFAULT_MODEL, cache)
    with FileLock(cache / "pull.lock"):
        if not model.folder.exists():
            try:
                pull(model, lambda done, total: None)
            except ModelError as error:
                if os.environ.get("CI") or "cannot be reached" not in str(error):
                    raise
                pytest.skip(f"needs the embedding model. {error}")
    return model.folder
