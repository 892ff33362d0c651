"""The formats of a verification's report."""

FORMATS = ("text", "json", "markdown", "sarif", "junit", "github")
