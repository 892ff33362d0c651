"""Each command parses its arguments, calls the service layer and prints the result.

Every command's module is loaded at start-up, so each imports what does the work only when it is called.
"""
