"""What changed: snapshots from git, and the files, lines and symbols that differ between them."""
