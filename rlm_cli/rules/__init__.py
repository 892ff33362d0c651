"""This package reads and evaluates rules: assertions, which gate a change, and suggestions, which score it."""
