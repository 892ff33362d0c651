"""What a change's own config may not loosen until it is merged."""

import math

from rlm_cli.config.repair import RepairSettings
from rlm_cli.config.settings import CHECKS, Settings, Values, split_contract

HELD_BACK = "This change's config {}. That counts once it is merged, or with --config-from head."


def keep_gate(base: Values, head: Values) -> tuple[Values, list[str]]:
    """The head's values, but no looser than the base's."""
    values, held_back = dict(head), []
    before, after = (Settings(only=side.get("only", ()), skip=side.get("skip", ())) for side in (base, head))
    if turned_off := [check for check in CHECKS if before.runs(check) and not after.runs(check)]:
        values["only"] = (*before.only, *after.only) if before.only and after.only else ()
        values["skip"] = tuple(check for check in CHECKS if not before.runs(check) and not after.runs(check))
        held_back.append("turns off " + ", ".join(turned_off))
    if added := [entry for entry in head.get("accept", ()) if entry not in base.get("accept", ())]:
        values["accept"] = tuple(entry for entry in head["accept"] if entry not in added)
        held_back.append("accepts " + ", ".join(added))
    if dropped := [entry for entry in base.get("ensure", ()) if entry not in head.get("ensure", ())]:
        values["ensure"] = (*head.get("ensure", ()), *dropped)
        held_back.append("drops the contract " + ", ".join(dropped))
    promised = {split_contract(entry)[0] for entry in base.get("ensure", ())}
    weakening = [
        e for e in head.get("assume", ()) if e not in base.get("assume", ()) and split_contract(e)[0] in promised
    ]
    if dropped or weakening:
        kept = [entry for entry in head.get("assume", ()) if entry not in weakening]
        needed = [e for e in base.get("assume", ()) if split_contract(e)[0] in {split_contract(d)[0] for d in dropped}]
        values["assume"] = tuple(dict.fromkeys([*kept, *needed]))
        held_back += ["assumes " + ", ".join(weakening)] if weakening else []
    if head.get("behavior-seconds", math.inf) < base.get(
        "behavior-seconds", Settings(refactor=True).seconds_per_function
    ):
        values["behavior-seconds"] = base.get("behavior-seconds")
        held_back.append("lowers behavior-seconds")
    strictness = (False, None, True)
    if strictness.index(head.get("all-tests")) < strictness.index(base.get("all-tests")):
        values["all-tests"] = base.get("all-tests")
        held_back.append("turns off all-tests")
    for key in ("strict", "no-new-imports", "refactor"):
        if base.get(key) and not head.get(key):
            values[key] = True
            held_back.append(f"turns off {key}")
    return values, held_back


def keep_spending(own: Values, base: Values, head: Values) -> tuple[Values, dict[str, str]]:
    """The head's values, but with no more money than the base's. A lower price is a larger budget."""
    held_back = {key: f"sets {key}" for key in ("price", "prices") if head.get(key) != base.get(key)}
    if head.get("budget", 0) > (own | base).get("budget", RepairSettings.budget):
        held_back["budget"] = "raises the budget"
    kept = {key: value for key, value in head.items() if key not in held_back}
    return kept | {key: base[key] for key in held_back if key in base}, held_back
