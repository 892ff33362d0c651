"""Tells a parameter's declared type from one that the checker only guessed, as it does for `def f(timeout=0)`."""

import ast

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.checks.protocol import Context
from rlm_cli.typecheck.error_sites import ErrorSite


def is_type_guessed(context: Context, site: ErrorSite) -> bool:
    """Whether an argument of the wrong type goes to an untyped library, or to a parameter with no annotation."""
    error, calls = site.error, [node for node in site.nodes[:-1] if isinstance(node, ast.Call)]
    if not error.parameter or not calls:
        return False
    program, called = Program.after(context.change), calls[-1].func
    meaning = program.resolve_expression(error.path, called)
    if meaning and meaning.origin is Origin.EXTERNAL:
        return _is_untyped(context, meaning.name.partition(".")[0])
    callee = meaning and meaning.symbol
    if callee and callee.kind is SymbolKind.CLASS:
        callee = _member(program, callee, error.function)
    elif not callee and isinstance(called, ast.Attribute) and getattr(called.value, "id", "") == "self":
        callee = _member(program, program.owner(site.scope), error.function)
    # A stub beside the file may declare what the file does not.
    function = callee and f"{callee.path}i" not in context.change.head.entries and program.function(callee)
    parameters = parameters_of(function.args) if function else []
    return any(parameter.arg == error.parameter and not parameter.annotation for parameter in parameters)


def _member(program: Program, owner: Symbol | None, name: str) -> Symbol | None:
    classes = program.ancestry(owner).classes if owner else ()
    return next(filter(None, (program.symbols(each.path).get(f"{each.qualname}.{name}") for each in classes)), None)


def _is_untyped(context: Context, package: str) -> bool:
    interpreter = context.run.interpreter
    if package in interpreter.standard_library or context.type_checker.has_stubs_for(package):
        return False
    marks = (f"{package}/py.typed", f"{package}/__init__.pyi", f"{package}.pyi", f"{package}-stubs")
    return not any((folder / mark).exists() for folder in interpreter.site_folders for mark in marks)
