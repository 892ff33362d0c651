"""This package knows what model calls cost, keeps a run within its budget, and plans how to spend it."""
