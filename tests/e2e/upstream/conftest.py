from tests.support.upstreams import fixtures

__all__ = ["fixtures"]
