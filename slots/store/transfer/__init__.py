"""Data in and out of the store: backups, exports, imports and the replica."""
