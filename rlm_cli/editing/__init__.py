"""Edits source text and imports, for codemods and for the replies of models."""
