"""Slot `sessions`."""
