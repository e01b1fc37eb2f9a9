"""Slot `review`."""
