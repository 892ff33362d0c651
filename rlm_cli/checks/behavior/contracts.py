"""Answers "Contracts hold". A violated contract is a finding, and an undecided one is a gap."""

import dataclasses
from collections.abc import Sequence

from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.contracts import decide_contracts, read_contracts
from rlm_cli.checks.protocol import Answer
from rlm_cli.results import Finding, Severity


def do_contracts_hold(context: EngineContext, ensure: Sequence[str], assume: Sequence[str]) -> Answer:
    contracts = read_contracts(context.change, ensure, assume)
    gaps = [f"{contract} is about a function that the change removes" for contract in contracts if not contract.symbol]
    findings, proved = [], []
    for result in decide_contracts(context, contracts):
        contract, symbol = result.contract, result.symbol
        if witness := result.witness:
            violation = Finding(
                check="behavior",
                code="contract-violated",
                severity=Severity.ERROR,
                message=f"{witness.call} gives {witness.after}, and `{contract.ensure}` {witness.before}",
                place=context.change.place(symbol.path, symbol.line),
                symbol=symbol.name,
                witness=dataclasses.replace(witness, before=contract.ensure),
            )
            findings.append(violation)
        elif result.why_undecided:
            gaps.append(f"{contract} is undecided: {result.why_undecided}")
        else:
            condition = f" (whenever it returns, if {', '.join(result.assumptions)})" if result.assumptions else ""
            proved.append(f"proved {contract}{condition}")
    violated = [f"{len(findings):,} violated"] if findings else []
    return Answer("; ".join([*violated, *proved]), tuple(findings), tuple(gaps))
