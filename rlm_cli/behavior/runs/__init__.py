"""Runs both versions, on recorded and generated inputs in the sandbox, and inside the project's own tests."""
