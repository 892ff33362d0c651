"""What the tests share: real repositories and environments, generators of programs, and a scripted model."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
