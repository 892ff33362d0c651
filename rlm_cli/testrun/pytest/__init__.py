"""Drives the project's pytest."""
