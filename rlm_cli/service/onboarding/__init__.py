"""The first minutes: what `rlm init` writes and what `rlm doctor` looks for."""
