"""This package calls language models: one small protocol, with Anthropic's and OpenAI's APIs behind it."""
