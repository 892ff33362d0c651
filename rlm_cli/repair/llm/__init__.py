"""One small protocol for language models, and the two APIs behind it."""
