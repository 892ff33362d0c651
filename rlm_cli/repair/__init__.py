"""`rlm refactor` and `rlm fix`: from a request to a verified patch."""
