"""Turns a model's reply into a new tree: `reply` reads the edits in it, and `applying` makes them."""
