"""Turning text into search terms."""
