"""Reads code without running it: what a change touched, and what each name in a snapshot refers to."""
