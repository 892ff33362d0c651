"""This module renders the JSON of `rlm refactor`, `rlm fix` and `rlm history`, which is a released format."""

import dataclasses
from datetime import UTC, datetime

from rlm_cli.repair.outcome import Record, Repair
from rlm_cli.report.json import SCHEMA, condition_as_json, constraint_as_json, result_as_json


def record_as_json(record: Record) -> dict[str, object]:
    spending = record.spending
    closest = {"verified": False, "patch": record.closest_patch, "problems": record.closest_problems}
    return {
        "schema": SCHEMA,
        "outcome": record.outcome,
        "message": record.message,
        "id": record.id,
        "command": record.command,
        "request": record.request,
        "started": datetime.fromtimestamp(record.started, UTC).isoformat(timespec="seconds"),
        "patch": record.patch,
        "applied": record.applied,
        "closest_attempt": closest if record.closest_patch else None,
        "spent_usd": spending.usd,
        "budget_usd": spending.budget_usd,
        "model_calls": spending.calls,
        "tokens": dataclasses.asdict(spending.tokens),
        "seconds": round(spending.seconds, 2),
        "depth": record.tree.depth,
        "allocation": dataclasses.asdict(record.allocation),
        "escalations": record.escalations,
        "tree": dataclasses.asdict(record.tree),
        "suggestion_feedback": record.suggestion_feedback,
    }


def repair_as_json(repair: Repair) -> dict[str, object]:
    return record_as_json(repair.record) | {
        "conditions": [*map(condition_as_json, repair.preconditions), *map(constraint_as_json, repair.planned)],
        "verification": repair.verification and result_as_json(repair.verification),
        "model_judged": repair.critique and dataclasses.asdict(repair.critique),
        "undecided": [
            {"path": entry.place.path, "line": entry.place.line, "source": entry.place.source, "reason": entry.reason}
            for entry in repair.undecided
        ],
        "notices": repair.notices,
    }
