"""This package chooses the worked examples that go into a repository's prompts."""
