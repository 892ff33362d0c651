"""Proves that two versions of a function do the same, without running them.

Both versions are executed symbolically, on the same unknown arguments. If their results are not the very same terms,
CPMpy is asked for an input on which they differ. Start reading at `prover.py`, then `terms.py` and `flow.py`.
"""
