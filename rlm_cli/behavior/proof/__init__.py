"""Proof: execute both versions symbolically, and ask CPMpy for an input on which they differ."""
