"""A tree of thoughts and the orders in which to explore it. Knows nothing of git or models."""
