"""Whether an argument breaks a declared type, or only one that pyright guessed from a default."""

import ast

from rlm_cli.analysis.program import Origin, Program
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.checks.protocol import Context
from rlm_cli.typecheck.error_sites import Site
from rlm_cli.typecheck.pyright.messages import parameter_and_function
from rlm_cli.typecheck.pyright.program import has_bundled_stubs


def is_type_guessed(context: Context, site: Site) -> bool:
    """pyright takes `def f(timeout=0)` to want an int, which its signature does not say."""
    named = parameter_and_function(site.error)
    calls = [node for node in site.nodes[:-1] if isinstance(node, ast.Call)]
    if not named or not calls:
        return False
    change, (parameter_name, function_name) = context.change, named
    program = context.memo.once(__name__, lambda: Program(change, change.head, is_base=False))
    meaning = program.resolve_expression(site.error.path, calls[-1].func)
    if meaning and meaning.origin is Origin.EXTERNAL:
        return _is_untyped(context, meaning.name.partition(".")[0])
    callee = meaning and meaning.symbol
    owner = callee if callee and callee.kind is SymbolKind.CLASS else program.owner(site.scope) if not callee else None
    members = (
        program.symbols(c.path).get(f"{c.qualname}.{function_name}")
        for c in (program.lineage(owner)[0] if owner else ())
    )
    is_own_method = isinstance(calls[-1].func, ast.Attribute) and getattr(calls[-1].func.value, "id", "") == "self"
    symbol = next(filter(None, members), None) if owner and (callee or is_own_method) else callee
    function = symbol and f"{symbol.path}i" not in change.head.entries and program.function(symbol)
    parameters = parameters_of(function.args) if function else []
    return any(parameter.arg == parameter_name and not parameter.annotation for parameter in parameters)


def _is_untyped(context: Context, package: str) -> bool:
    interpreter = context.run.interpreter
    if package in interpreter.standard_library or has_bundled_stubs(package):
        return False
    marks = (f"{package}/py.typed", f"{package}/__init__.pyi", f"{package}.pyi", f"{package}-stubs")
    return not any((folder / mark).exists() for folder in interpreter.site_folders for mark in marks)
