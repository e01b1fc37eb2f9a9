"""Printing to a terminal or a pipe: text, JSON, tables and progress."""
