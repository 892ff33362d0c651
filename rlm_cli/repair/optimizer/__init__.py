"""Choosing the worked examples that go into prompts."""
