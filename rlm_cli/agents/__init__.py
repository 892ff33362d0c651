"""These front ends serve programs that run rlm as a hook: git, pre-commit and Claude Code."""
