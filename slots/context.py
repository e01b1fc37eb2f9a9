"""Slot `context`."""
