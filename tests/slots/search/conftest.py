from tests.support.models import model_folder  # noqa: F401
