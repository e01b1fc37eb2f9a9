from tests.upstreams import fixtures

__all__ = ["fixtures"]
