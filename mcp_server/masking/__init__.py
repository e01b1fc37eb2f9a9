"""Keeping stored secrets out of results, errors, logs and the record. With none stored, little of it is imported."""
