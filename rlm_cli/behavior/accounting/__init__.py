"""Accounts for every syntax node that differs: it belongs to an entry, or to the table of inert edits."""
