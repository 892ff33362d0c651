"""Assertions, which gate a change, and suggestions, which score it."""
