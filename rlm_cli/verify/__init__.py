"""This package runs the checks on a change and gives a verdict. It also joins the results of shards."""
