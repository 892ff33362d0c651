"""What git, pre-commit and Claude Code tell a hook, and what follows from it."""
