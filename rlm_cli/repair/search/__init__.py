"""This package explores a tree of approaches to a problem. It knows nothing of git or models."""
