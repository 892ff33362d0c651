"""Talking to GitHub's runner."""

import os
import sys
from typing import NoReturn

from rlm_cli.report.github import annotation
from rlm_cli.report.markdown import prose


def set_output(name: str, value: str) -> None:
    _append("GITHUB_OUTPUT", f"{name}={value}\n")


def give_up(reason: str, exit_code: int = 2) -> NoReturn:
    sys.stdout.write(annotation("error", reason, title="rlm reached no verdict"))
    _append("GITHUB_STEP_SUMMARY", f"## rlm reached no verdict\n\n**Reason:** {prose(reason)}\n")
    sys.exit(exit_code)


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)
