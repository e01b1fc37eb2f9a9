"""Confining a server to listed files and hosts. bubblewrap enforces the rules, and this package only states them."""
