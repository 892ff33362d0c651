"""Executes statements symbolically."""

import ast
from collections.abc import Sequence

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.references import uses_in, uses_of
from rlm_cli.analysis.scopes import assigned_in, mangled
from rlm_cli.behavior.accounting.import_order import loads_nothing_new
from rlm_cli.behavior.proof import expressions
from rlm_cli.behavior.proof.calls import read_attribute
from rlm_cli.behavior.proof.closures import make_function, verbatim
from rlm_cli.behavior.proof.flow import Jump
from rlm_cli.behavior.proof.handlers import run_raise, run_try, run_with
from rlm_cli.behavior.proof.loops import run_for, run_while
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import binary, compare, condition_of, truth
from rlm_cli.behavior.proof.terms import NoProofError, Term


class SymbolicExecutor(Machine):
    def evaluate(self, node: ast.expr) -> Term:
        return self.terms.none if self.is_dead else expressions.evaluate(self, node)

    def test(self, node: ast.expr) -> Term:
        return self.terms.false if self.is_dead else expressions.test(self, node)

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if not self.is_dead:
                self._execute(statement)

    def assign(self, target: ast.expr, value: Term) -> None:
        match target:
            case ast.Name():
                self.store(target.id, value)
            case ast.Attribute():
                self._store_attribute(self.evaluate(target.value), target.attr, value)
            case ast.Subscript():
                self.effect("store-item", self.evaluate(target.value), self.evaluate(target.slice), value)
            case ast.Starred():
                self.assign(target.value, value)
            case ast.Tuple() | ast.List():
                for part, item in zip(target.elts, self._unpack(target.elts, self.narrow(value)), strict=True):
                    self.assign(part, item)

    def _execute(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None, target=ast.Name()):
                pass
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign():
                value = self.evaluate(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case ast.AnnAssign(value=ast.expr() as value):
                self.assign(node.target, self.evaluate(value))
            case ast.AugAssign():
                self._augment(node)
            case ast.Delete():
                self._delete(node.targets)
            case ast.Return():
                self.leave(Jump.RETURN, node.value and self.evaluate(node.value))
            case ast.Break() | ast.Continue():
                self.leave(Jump.BREAK if isinstance(node, ast.Break) else Jump.CONTINUE)
            case ast.If():
                self.branch(self.test(node.test), lambda: self.execute(node.body), lambda: self.execute(node.orelse))
            case ast.Assert():
                self.branch(self.test(node.test), lambda: None, lambda: self._fail_assertion(node))
            case ast.While():
                run_while(self, node)
            case ast.For() | ast.AsyncFor():
                run_for(self, node)
            case ast.Raise():
                run_raise(self, node)
            case ast.Try():
                run_try(self, node)
            case ast.With() | ast.AsyncWith():
                run_with(self, node)
            case ast.Match():
                self._match(self.evaluate(node.subject), node.cases)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.store(node.name, make_function(self, node))
            case ast.ClassDef():
                self.store(node.name, verbatim(self, node))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case _:
                raise NoProofError(f"the prover does not know {type(node).__name__}")

    def _unpack(self, targets: list[ast.expr], value: Term) -> Sequence[Term]:
        stars = tuple(isinstance(target, ast.Starred) for target in targets)
        if value.op == "tuple" and len(value.args) == len(targets) and not any(stars):
            return value.args
        items = self.effect(("unpack-into", stars), value)
        return [self.terms.opaque(("unpacked", index), items) for index in range(len(targets))]

    def _store_attribute(self, holder: Term, name: str, value: Term) -> None:
        if self.receiver and holder is self.receiver[0] and name in self.fields:
            value = self.narrow(value)
            if not value.kinds <= self.fields[name] and not self.is_dead:
                raise NoProofError(f"self.{name} may be given a value of another type than it is declared to have")
            self.state.written[name] = value
        else:
            self.effect(("store-attribute", self.attribute_name(holder, name)), holder, value)

    def _augment(self, node: ast.AugAssign) -> None:
        def updated(current: Term) -> Term:
            return binary(self, node.op, current, self.evaluate(node.value), in_place=True)

        target = node.target
        if isinstance(target, ast.Name):
            self.store(target.id, updated(self.load(target.id)))
        elif isinstance(target, ast.Attribute):
            holder = self.evaluate(target.value)
            self._store_attribute(holder, target.attr, updated(read_attribute(self, holder, target.attr)))
        else:
            holder, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.effect("store-item", holder, key, updated(expressions.read_item(self, holder, key)))

    def _delete(self, targets: list[ast.expr]) -> None:
        for target in targets:
            if isinstance(target, ast.Name):
                # It is there to end an object's life, which other code can notice.
                self.mark("release", self.load(target.id))
                self.store(target.id, self.terms.unbound)
            elif isinstance(target, ast.Attribute):
                if target.attr in self.fields:
                    raise NoProofError(f"it deletes the field {target.attr}")
                holder = self.evaluate(target.value)
                self.effect(("delete-attribute", self.attribute_name(holder, target.attr)), holder)
            elif isinstance(target, ast.Subscript):
                self.effect("delete-item", self.evaluate(target.value), self.evaluate(target.slice))
            elif isinstance(target, ast.Tuple | ast.List):
                self._delete(target.elts)

    def _fail_assertion(self, node: ast.Assert) -> None:
        message = [self.evaluate(node.msg)] if node.msg else []
        self.leave(Jump.RAISE, self.terms.opaque("raised", self.mark(("assertion", len(message)), *message)))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        own, whole = uses_in(self.program, self.path, [node]), uses_of(self.program, self.frame.symbol)
        for item in self.program.module(self.path).imports_in(node):
            if any(mangled(part, self.frame.symbol.owner) != part for part in item.target.split(".")):
                raise NoProofError(f"it imports {item.target}, which Python mangles in a class")
            meaning = own.meanings[item.bound_as]
            is_fixed = meaning.origin is Origin.SYMBOL and meaning.is_stable and meaning.is_certain
            if is_fixed and not self.is_catching and loads_nothing_new(self.program, self.path, item):
                self.store(item.bound_as, self.load_global(meaning))
                continue
            loaded = self.program.imported(item.module, None, self.path).key if item.name is None else None
            # What the function goes on to take from the module is part of what it imports.
            taken = {name: meaning for name, meaning in whole.meanings.items() if name.startswith(f"{item.bound_as}.")}
            meanings = [meaning, *(taken[name] for name in sorted(taken))]
            self.reliance.symbols |= {(self.program.is_base, meaning.symbol) for meaning in meanings if meaning.symbol}
            self.store(item.bound_as, self.effect(("import", loaded, *(meaning.key for meaning in meanings))))

    def _match(self, subject: Term, cases: list[ast.match_case]) -> None:
        if not cases:
            return
        case, terms = cases[0], self.terms
        holds = self._fits(subject, case.pattern)
        if guard := case.guard:
            guarded = self.branch(holds, lambda: terms.bool_value(self.test(guard)), lambda: terms.constant(False))
            holds = condition_of(terms, guarded)
        self.branch(holds, lambda: self.execute(case.body), lambda: self._match(subject, cases[1:]))

    def _fits(self, subject: Term, pattern: ast.pattern) -> Term:
        """The condition that the subject matches a pattern. The names that the pattern captures are bound."""
        terms = self.terms
        match pattern:
            case ast.MatchValue():
                return truth(self, compare(self, ast.Eq(), subject, self.evaluate(pattern.value)))
            case ast.MatchSingleton():
                return truth(self, compare(self, ast.Is(), subject, terms.constant(pattern.value)))
            case ast.MatchAs(pattern=None):
                if pattern.name:
                    self.store(pattern.name, subject)
                return terms.true
            case ast.MatchOr(patterns=[first, *others]) if not assigned_in([pattern]):
                rest = others[0] if len(others) == 1 else ast.MatchOr(others)
                fits = self._fits(subject, first)
                either = self.branch(
                    fits, lambda: terms.constant(True), lambda: terms.bool_value(self._fits(subject, rest))
                )
                return condition_of(terms, either)
        outcome = verbatim(self, pattern, subject)
        fits = terms.predicate("fits", outcome)

        def capture() -> None:
            for name in assigned_in([pattern]):
                self.store(name, terms.opaque(("captured", name), outcome))

        self.branch(fits, capture, lambda: None)
        return fits
