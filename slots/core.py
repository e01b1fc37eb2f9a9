"""Slot `core`."""
