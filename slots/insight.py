"""Slot `insight`."""
