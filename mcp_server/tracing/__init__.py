"""OpenTelemetry spans for calls. `setup.py` is light, and imports the rest only once tracing is on."""
