"""Reads the contracts that the user wrote, and decides each one: proved, violated with a witness, or undecided."""

import ast
import builtins
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import free_names, parameters_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entries, Entry
from rlm_cli.behavior.proof.obligations import Obligation, obligation
from rlm_cli.behavior.proof.prover import DEEP, SEARCH
from rlm_cli.behavior.proof.queries import Solution, SolverReply
from rlm_cli.behavior.proof.solver import solve_all
from rlm_cli.behavior.proof.terms import NoProofError
from rlm_cli.behavior.proofs import integer_range
from rlm_cli.behavior.runs.allowances import NO_RULES
from rlm_cli.behavior.runs.exploring import Explored, explore
from rlm_cli.behavior.runs.import_targets import Places
from rlm_cli.behavior.runs.jobs import constructor_of, job_for
from rlm_cli.behavior.runs.recording import Recorder
from rlm_cli.behavior.statements import Marks, all_statements
from rlm_cli.config.settings import nearest, split_contract
from rlm_cli.errors import RlmError
from rlm_cli.results import Witness, count, some_of


@dataclass(frozen=True)
class Contract:
    name: str
    # None if the change removes the function.
    symbol: Symbol | None
    ensure: str
    assume: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.ensure}"


@dataclass(frozen=True)
class ContractResult:
    """A contract is proved if there is neither a witness nor a reason why it is undecided."""

    contract: Contract
    symbol: Symbol
    # Its `after` is what the call gave, and its `before` says how the contract failed, such as "is false".
    witness: Witness | None = None
    why_undecided: str = ""
    assumptions: tuple[str, ...] = ()


def read_contracts(change: CodeChange, ensure: Sequence[str], assume: Sequence[str]) -> list[Contract]:
    """Raises RlmError for one that names no function, or uses a name that the function cannot see."""
    base, head = Program(change, change.base, True), Program(change, change.head, False)
    ensures, assumes = ([split_contract(text) for text in texts] for texts in (ensure, assume))
    symbols = {name: _function_named(name, base, head) for name, _ in (*ensures, *assumes)}
    for texts, extra in ((ensures, {"result"}), (assumes, set())):
        for name, text in texts:
            _check_names(head, symbols[name], name, text, extra)
    for name, _ in assumes:
        if symbols[name] not in (symbols[other] for other, _ in ensures):
            raise RlmError(f"--assume names {name}, but no --ensure does", f'Add --ensure "{name}: EXPR".')
    contracts = (
        Contract(name, symbols[name], text, tuple(given for other, given in assumes if symbols[other] == symbols[name]))
        for name, text in ensures
    )
    return list({(contract.symbol or contract.name, contract.ensure): contract for contract in contracts}.values())


def decide_contracts(context: EngineContext, contracts: Sequence[Contract]) -> list[ContractResult]:
    """Decide those whose function exists in the new version."""
    live = {contract: contract.symbol for contract in contracts if contract.symbol}
    entries, seconds = Entries(context.change), context.options.seconds_per_function
    questions = {contract: _obligations(entries.head, symbol, contract, seconds) for contract, symbol in live.items()}
    batches = [[q for one in found[:1] if one for q in (one.returns, one.is_broken)] for found in questions.values()]
    searches = [[one.is_broken for one in found[1:] if one] for found in questions.values()]
    solved = solve_all(context.run, [*batches, *searches], seconds)
    hints = [
        [s.values for s in (*a[::-1], *b) if s.reply is SolverReply.POSSIBLE]
        for a, b in zip(solved, solved[len(live) :], strict=False)
    ]
    results = []
    for (contract, symbol), solutions, explored in zip(
        live.items(), solved, _run(context, entries, live, hints), strict=False
    ):
        first = questions[contract][0]
        if explored.witness:
            results.append(ContractResult(contract, symbol, explored.witness))
        elif first and [solution.reply for solution in solutions] == [SolverReply.POSSIBLE, SolverReply.IMPOSSIBLE]:
            assumptions = (*contract.assume, *sorted(first.assumptions), *integer_range(first.is_broken))
            results.append(ContractResult(contract, symbol, assumptions=assumptions))
        else:
            results.append(ContractResult(contract, symbol, why_undecided=_why_undecided(solutions, explored)))
    return results


def _obligations(head: Program, symbol: Symbol, contract: Contract, seconds: float) -> list[Obligation | None]:
    """The one that can prove it, then the one that only searches."""
    found: list[Obligation | None] = [None, None]
    for index, method in enumerate((DEEP, SEARCH)):
        with contextlib.suppress(NoProofError):
            found[index] = obligation(head, symbol, contract.ensure, contract.assume, method, seconds / 2)
    return found


def _run(
    context: EngineContext, entries: Entries, live: dict[Contract, Symbol], hints: list[list[dict]]
) -> list[Explored]:
    seconds, places = context.options.seconds_per_function, Places(context.run)
    subjects = [Entry(None, symbol) for symbol in live.values()]
    watched = list(dict.fromkeys([*subjects, *filter(None, (constructor_of(entries, entry) for entry in subjects))]))
    recorder = Recorder(context, watched, ())
    recorded = recorder.survey(entries.head, 2 * seconds).inputs if live and recorder.has_tests(entries.head) else {}
    jobs = [
        job_for(
            entries, places, entry, Marks(head=all_statements(entries.head, entry.symbol)), found, NO_RULES, seconds
        )
        | {"ensure": contract.ensure, "assume": list(contract.assume)}
        for contract, entry, found in zip(live, subjects, hints, strict=True)
    ]
    return explore(context, {"head": entries.head}, watched, jobs, NO_RULES, recorded)


def _why_undecided(solutions: list[Solution], explored: Explored) -> str:
    if solutions and solutions[0].reply is SolverReply.IMPOSSIBLE:
        return "it never returns on an input that meets the assumptions"
    if held := explored.tally.get("agreed"):
        return f"it held on {count(held, 'input')}, but there is no proof"
    return explored.obstacle or "there is no proof, and no input that it returns on could be made"


def _function_named(name: str, base: Program, head: Program) -> Symbol | None:
    if found := _find(name, head):
        return found
    if found := _find(name, base):
        return base.change.new_self(found)
    paths = list(head.mentioning(name.rpartition(".")[2])) or [
        p for p in head.texts if name.startswith(module_name(p, head.side) + ".")
    ]
    known = [symbol.name for path in paths for symbol in head.symbols(path).values() if symbol.is_function]
    cure = f"Did you mean {nearest(name, known)}?" if known else "Write its full name, such as shop.cart.total."
    raise RlmError(f"The contract names {name}, which is not a function of this repository", cure)


def _find(name: str, program: Program) -> Symbol | None:
    parts = name.split(".")
    for end in range(len(parts) - 1, 0, -1):
        if path := program.path_of(".".join(parts[:end]), ""):
            top = program.resolve(path, parts[end]).symbol
            found = top and program.symbols(top.path).get(".".join([top.qualname, *parts[end + 1 :]]))
            return found if found and found.is_function else None
    return None


def _check_names(head: Program, symbol: Symbol | None, name: str, text: str, extra: set[str]) -> None:
    function = symbol and head.function(symbol)
    if not symbol or not function:
        return
    own = [*(parameter.arg for parameter in parameters_of(function.args)), *extra]
    module = head.module(symbol.path)
    unknown = free_names(ast.parse(text, mode="eval")) - {*own, *module.bindings, *vars(builtins)}
    if unknown and "*" not in module.imports:
        cure = f"Use {some_of(own, 9) or 'constants'}, or names from its module."
        raise RlmError(f"The contract `{text}` on {name} uses {min(unknown)}, which is not defined there", cure)
