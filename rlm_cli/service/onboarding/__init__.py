"""This package holds what `rlm init` writes and what `rlm doctor` looks for."""
