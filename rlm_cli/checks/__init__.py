"""Each check decides some of the conditions of a change. No check imports another."""
