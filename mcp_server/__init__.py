"""The edge of Ariel: settings, the call path, transports and the command line."""

__version__ = "0.2.0"
