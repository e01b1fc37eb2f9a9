"""Scripts: Python that a model writes, run in a sandbox, whose calls take the gateway's call path."""
