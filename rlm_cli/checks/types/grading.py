"""How much a new pyright error weighs."""

import ast
import re

from rlm_cli.change.paths import is_test_code
from rlm_cli.checks.protocol import Context
from rlm_cli.checks.types.callees import is_type_guessed
from rlm_cli.results import Finding, Severity
from rlm_cli.runners.error_sites import Site
from rlm_cli.runners.pyright_config import PyrightConfig
from rlm_cli.runners.pyright_program import Diagnostic

_WRONG_SHAPE = re.compile(
    r"Arguments? missing for|No parameter named|Expected (\d+|at least \d+|no) (more )?(positional )?argument"
    r"|Parameter .* is already assigned|Multiple values|Position-only parameter|Keyword .* has already appeared"
)
_SUBSCRIPT = re.compile(r'"__[gsd]e[tl]item__"')
_MODULE_ATTRIBUTE = re.compile(r'is not a known attribute of module "([^"]+)"')
# Matters of style that only a project's own configuration turns on. Outside what it covers, they bind nobody.
_OPT_IN = re.compile(
    r"report(Unknown|Untyped|Unused(?!Coroutine|Except)|Unnecessary|Missing(Parameter|Type|Super)|PrivateUsage|Deprecated"
    r"|ConstantRedefinition|Implicit|Uninitialized|ImportCycles|DuplicateImport|MatchNotExhaustive|CallInDefault)"
)


def grade(context: Context, config: PyrightConfig, error: Diagnostic) -> Finding:
    site = Site(context.change, context.change.head, error)
    is_error = not _is_environments_fault(context, site) and (config.covers(error.path) or _is_a_break(context, site))
    first, *more = (line.strip() for line in error.message.splitlines())
    return Finding(
        check="types",
        code="type-error" if is_error else "type-warning",
        severity=Severity.ERROR if is_error else Severity.WARNING,
        message=" ".join([first + ("." if more else ""), *more[:1], *([f"({error.rule})"] if error.rule else [])]),
        place=context.change.place(error.path, error.line),
        symbol=site.scope.name,
        reproduce=context.verify_command("types"),
        cause=first,
    )


def _is_environments_fault(context: Context, site: Site) -> bool:
    module, workspace = _imported_module(site), context.workspace
    if site.error.rule != "reportMissingImports" or not module or workspace.owns(module):
        return False
    return workspace.dependencies.is_declared_but_absent(workspace.manifest(site.side), module)


def _is_a_break(context: Context, site: Site) -> bool:
    """Whether an error counts even in a file that the project never asked pyright about."""
    rule, message = site.error.rule, site.error.message
    if _OPT_IN.match(rule):
        return False
    if not _is_touched(context, site):
        return True
    if site.is_expected_to_raise:
        return False
    if rule in ("reportUndefinedVariable", "reportUnboundVariable"):
        return True
    if rule == "reportMissingImports" or "is unknown import symbol" in message:
        module = _imported_module(site)
        return module is not None and (not module or context.workspace.owns(module) or _is_sibling(site, module))
    if found := _MODULE_ATTRIBUTE.search(message):
        return found[1].startswith(".") or context.workspace.owns(found[1]) or _is_sibling(site, found[1])
    if rule == "reportCallIssue" and _WRONG_SHAPE.match(message):
        return True
    is_about_arguments = rule == "reportArgumentType" or (rule == "reportCallIssue" and "No overloads" in message)
    is_in_shipped_call = is_about_arguments and _is_in_a_call(site) and not is_test_code(site.error.path)
    return is_in_shipped_call and not is_type_guessed(context, site)


def _is_touched(context: Context, site: Site) -> bool:
    lines = context.change.lines(site.error.path)
    if not site.scope.is_function:
        return bool(lines.hunks)
    old = context.change.old_self(site.scope)
    return not old or old.content != site.scope.content or any(lines.touches(*span) for span in site.scope.spans)


def _is_in_a_call(site: Site) -> bool:
    return not _SUBSCRIPT.search(site.error.message) and any(isinstance(node, ast.Call) for node in site.nodes)


def _imported_module(site: Site) -> str | None:
    """The module of the import statement that the error is in. Empty for a relative import."""
    if isinstance(site.statement, ast.ImportFrom):
        return "" if site.statement.level else site.statement.module
    quoted = re.match(r'Import "([^"]+)"', site.error.message)
    return quoted[1] if quoted else None


def _is_sibling(site: Site, module: str) -> bool:
    """Scripts and tests import the files beside them, which need not be on any path."""
    folder, top = site.error.path.rpartition("/")[0], module.partition(".")[0]
    files = {f"{folder}/{top}.py".lstrip("/"), f"{folder}/{top}/__init__.py".lstrip("/")}
    return any(file in side.entries for file in files for side in (site.change.base, site.change.head))
