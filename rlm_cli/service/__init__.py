"""Offers verify, refactor and fix as plain calls that neither print nor ask."""
