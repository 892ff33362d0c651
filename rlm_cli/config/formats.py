"""A verification's report can be written in these formats."""

FORMATS = ("text", "json", "markdown", "sarif", "junit", "github")
