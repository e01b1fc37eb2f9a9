"""Slot `write`."""
