"""Scripts that run inside the project's interpreter: standard library only, Python 3.9 and up."""

from pathlib import Path


def path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.py")
