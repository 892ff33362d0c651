"""Edits source text and imports for codemods, for the replies of models, and for tests carried through renames.

`source` turns a file's bytes into text and back, and `splices` replaces parts of that text. `statements` and `imports`
work out which parts. Whatever is not edited stays byte for byte.
"""
