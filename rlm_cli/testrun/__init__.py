"""Runs of pyright and pytest on a side. Checks share these runs, never their findings."""
