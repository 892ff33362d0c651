"""What model calls cost, what a run may spend, and how to spend it."""
