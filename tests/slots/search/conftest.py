from tests.models import model_folder  # noqa: F401
