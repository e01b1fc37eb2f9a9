"""The background process, and the thin stdio front that joins it.

`front`, `hook` and what they import use the standard library alone, to start fast and stay small.
"""
