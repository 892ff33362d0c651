"""The settings of a run: flags, then RLM_* variables, then the config file."""
