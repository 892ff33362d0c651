"""The behavior engine finds, for each changed function, a proof that it does the same or an input on which it does not.

Start at `engine.compare_versions` or `contracts.decide_contracts`. The code that runs in the project's own
interpreter is in `rlm_cli.probes.behavior`.
"""
