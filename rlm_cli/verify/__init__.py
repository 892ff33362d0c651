"""The chain: generate the conditions of a change, have them decided, and aggregate a verdict."""
