"""Drives pyright. Only this package knows its messages, its config and its server."""
