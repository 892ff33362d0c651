"""This module renders the list that `rlm rules` prints."""

import json
import textwrap
from collections.abc import Sequence

from rlm_cli.report.escaping import plain
from rlm_cli.report.json import SCHEMA
from rlm_cli.rules.specs import RuleSpec


def render_rules(own: Sequence[RuleSpec], inherited: Sequence[RuleSpec], format: str, width: int) -> str:
    rows = [_row(rule, "") for rule in own] + [_row(rule, " at the base") for rule in inherited]
    if format == "json":
        return json.dumps({"schema": SCHEMA, "rules": rows}, indent=2) + "\n"
    longest = max((len(str(row["id"])) for row in rows), default=0)
    lines = []
    for row in rows:
        weight = "" if row["weight"] is None else f"{row['weight']:g}"
        lines.append(plain(f"{row['id']:{longest}}  {row['level']:10}  {weight:4}  {row['origin']}"))
        if row["description"] != row["id"]:
            lines += [f"  {line}" for line in textwrap.wrap(plain(str(row["description"])), max(width, 30) - 2)]
    return "\n".join(lines or ["No rules are in force."]) + "\n"


def _row(rule: RuleSpec, when: str) -> dict[str, str | float | None]:
    level = "off" if not rule.enabled else "assertion" if rule.required else "suggestion"
    weight, origin = float(rule.weight) if level == "suggestion" else None, rule.origin + when
    return {"id": rule.id, "level": level, "weight": weight, "origin": origin, "description": rule.description}
