"""Agent frameworks against a scripted model."""
