"""Running both versions: on inputs recorded from the tests and generated ones, and inside the tests themselves."""
