"""`ariel hook`: memories for the hook events of a client."""
