"""Drives pyright. Only this package knows its messages, its config, its comments and its server."""
