"""Slot `graph`."""
