"""The optional embedding model: fetching it, running it, and comparing its vectors."""
