"""Where the project's code runs: its interpreter, scratch copies of both sides, and child processes."""
