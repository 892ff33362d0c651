"""The checks. Each decides some conditions, and none imports another."""
