"""Sets up where the project's code runs. Start with session.py, for what outlives a change, and run.py."""
