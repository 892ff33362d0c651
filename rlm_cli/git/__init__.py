"""Reads the repository: snapshots of its files, and what differs between them. Only this package runs git."""
