"""Slot `admin`."""
