"""Starts child processes, limits their time, and makes sure that none outlives rlm."""
