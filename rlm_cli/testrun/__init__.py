"""Runs a project's tests on one side of a change. Start at `protocol.py`; `runners.py` gives the project's runner."""
