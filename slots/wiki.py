"""Slot `wiki`."""
