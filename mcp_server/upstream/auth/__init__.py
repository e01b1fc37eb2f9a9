"""Signing in to servers at a URL: OAuth logins, and headers that a command prints."""
