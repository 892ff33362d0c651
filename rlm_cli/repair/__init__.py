"""This package turns a request, or a failing change, into a verified patch. Start reading at `run.py`."""
