"""This package declares rlm's options, and merges flags, RLM_* variables and config files into a run's settings."""
