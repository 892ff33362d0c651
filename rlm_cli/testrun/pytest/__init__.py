"""Implements `TestRunner` for pytest. Only this package and the pytest probes know its arguments and config."""
