"""Runs a type checker on each side of a change, and tells its old errors from its new ones."""
