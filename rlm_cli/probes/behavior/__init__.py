"""Runs two versions of a function on the same inputs, inside the project's own interpreter.

`recorder` watches the calls that the tests make. `__main__` is the explorer, which loads none of the project: it makes
inputs, has one sandboxed `side` process run each version, and compares what they observed.
"""
