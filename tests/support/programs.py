"""Small random functions, and rewrites of them that look like refactorings and may or may not be."""

import ast
import copy

SIGNATURES = {
    "typed": "a: int, b: int, c: bool",
    "optional": "a: int | None, b: int, c: bool",
    "floats": "a: float, b: float, c: bool",
    "texts": "a: str, b: str, c: bool",
    "untyped": "a, b, c",
}
_NEGATED = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}


class Writer:
    def __init__(self, chance, flavour):
        self.chance, self.flavour = chance, flavour

    def function(self):
        body = ["x = a", "y = b", *self.block(2, in_loop=False), f"return {self.value(1)}, x, y"]
        return ast.parse("\n".join([f"def f({SIGNATURES[self.flavour]}):", *_indented(body)])).body[0]

    def value(self, depth):
        pick = self.chance.choice
        if not depth:
            constants = ["''", "'k'"] if self.flavour == "texts" else ["0", "1", "2", "-3"]
            return pick(["a", "b", "x", "y", "a", "x", "c", *constants])
        u, v, test = self.value(depth - 1), self.value(self.chance.randrange(depth)), self.test(depth - 1)
        forms = [f"({u} {op} {v})" for op in ("+", "+", "-", "*", "//", "%", "or", "and")]
        forms += [f"min({u}, {v})", f"max({u}, {v})", f"abs({u})", f"({u} if {test} else {v})", f"({test})"]
        forms += [f"divmod({u}, {v})[1]", f"note({u})", f"twice({u})", f"({u} / 2)", f"({u} >> 1)", f"({u} & 3)"]
        if self.flavour == "untyped":
            forms += ["a.size", f"[{u}, {v}]", f"len({u})", f"[i for i in {u} if {test}]", f"(lambda: {u})()"] * 2
        if self.flavour == "texts":
            forms = [f"({u} + {v})", f"({u} or {v})", f"({u}).strip()", f"len({u})", f'f"{{x}}-{{{pick("abc")}}}"']
        return pick(forms)

    def test(self, depth):
        u, v = self.value(0), self.value(depth)
        forms = [f"{u} {op} {v}" for op in ("<", "<=", "==", "!=", ">")] + [u, f"{u} is None", f"0 <= {u} < {v}"]
        if depth:
            forms += [f"not ({self.test(0)} {op} {self.test(0)})" for op in ("and", "or")] * 2
        return self.chance.choice(forms)

    def block(self, depth, in_loop):
        return [line for _ in range(self.chance.randint(1, 2)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        pick, name = self.chance.choice, self.chance.choice("xy")
        simple = [f"{name} = {self.value(1)}", f"{name} += {self.value(1)}", f"{name} = {self.value(2)}"]
        simple += [f"note({self.value(0)})", f"x, y = y, {self.value(0)}", f"z = {self.value(1)}"]
        if not depth or self.chance.random() < 0.35:
            return [pick(simple)]

        def inner(is_loop=in_loop):
            return _indented(self.block(depth - 1, is_loop))

        leaving = pick([f"return {self.value(1)}", "raise KeyError", "x = z", *["break", "continue"] * 2 * in_loop])
        source = pick(["range(3)", "(1, 2)", "range(b)" if self.flavour != "untyped" else "a"])
        forms = [
            lambda: [f"if {self.test(1)}:", *inner(), "else:", *inner()],
            lambda: [f"if {self.test(1)}:", *inner(), "else:", *inner()],
            lambda: [f"if {self.test(1)}:", f"    {leaving}"],
            lambda: [f"for i in {source}:", *inner(True), f"    {name} = {name} + i"],
            lambda: [f"for i in {source}:", *inner(True), "else:", *inner()],
            lambda: ["try:", *inner(), f"except {pick(['ZeroDivisionError', 'Exception', 'KeyError'])}:", *inner()],
            lambda: ["try:", *inner(), "finally:", *_indented([pick(simple)])],
            lambda: [f"with guard({pick(['True', 'False'])}):", *inner()],
            lambda: [f"later = lambda: {name}", pick(simple), "note(later())"],
        ]
        return pick(forms)()


def rewritten(function, chance):
    function = copy.deepcopy(function)
    for _ in range(200):
        if chance.choice(_REWRITES)(
            chance.choice(list(ast.walk(function))[8:]) if chance.random() < 0.9 else function, chance
        ):
            break
    return ast.fix_missing_locations(function)


def _indented(lines):
    return [f"    {line}" for line in lines]


def _not(node):
    return ast.UnaryOp(ast.Not(), node)


def _become(node, other):
    node.__class__, node.__dict__ = other.__class__, dict(vars(other))
    return True


def _swap_operands(node, chance):
    if isinstance(node, ast.BinOp):
        return _become(node, ast.BinOp(node.right, node.op, node.left))
    if isinstance(node, ast.Call) and len(node.args) == 2:
        return _become(node, ast.Call(node.func, node.args[::-1], []))
    return isinstance(node, ast.BoolOp) and _become(node, ast.BoolOp(node.op, node.values[::-1]))


def _restate_comparison(node, chance):
    if not isinstance(node, ast.Compare) or type(node.ops[0]) not in _NEGATED:
        return False
    op, left, right = type(node.ops[0]), node.left, node.comparators[0]
    if len(node.ops) > 1:
        halves = [ast.Compare(left, node.ops[:1], [right]), ast.Compare(right, node.ops[1:], node.comparators[1:])]
        return _become(node, ast.BoolOp(ast.And(), halves))
    forms = [_not(ast.Compare(left, [_NEGATED[op]()], [right])), ast.Compare(right, [_MIRRORED[op]()], [left])]
    return _become(node, chance.choice([*forms, ast.Compare(left, [chance.choice(list(_NEGATED))()], [right])]))


def _de_morgan(node, chance):
    if not (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) and isinstance(node.operand, ast.BoolOp)):
        return False
    other = ast.Or() if isinstance(node.operand.op, ast.And) else ast.And()
    return _become(node, ast.BoolOp(other, [*map(_not, node.operand.values)]))


def _invert(node, chance):
    is_whole = isinstance(node, ast.If | ast.IfExp) and node.orelse
    return is_whole and _become(node, type(node)(_not(node.test), node.orelse, node.body))


def _spell_out(node, chance):
    if isinstance(node, ast.AugAssign):
        return _become(
            node, ast.Assign([node.target], ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value))
        )
    if isinstance(node, ast.BoolOp):
        first, second = node.values[0], node.values[-1]
        return _become(node, ast.IfExp(first, *((first, second) if isinstance(node.op, ast.Or) else (second, first))))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max", "twice"):
        a, b = node.args[0], node.args[-1]
        chosen = ast.IfExp(ast.Compare(a, [ast.LtE() if node.func.id == "min" else ast.GtE()], [b]), a, b)
        return _become(node, ast.BinOp(a, ast.Add(), a) if node.func.id == "twice" else chosen)
    return False


def _nudge(node, chance):
    if isinstance(node, ast.Name) and node.id in ("x", "y") and isinstance(node.ctx, ast.Load):
        return _become(node, ast.Name({"x": "a", "y": "b"}[node.id], ast.Load()))
    if isinstance(node, ast.Break | ast.Continue):
        return _become(node, chance.choice([ast.Break(), ast.Continue(), ast.Pass()]))
    return isinstance(node, ast.Constant) and type(node.value) is int and _become(node, ast.Constant(node.value + 1))


def _rearrange(node, chance):
    body = getattr(node, "body", None)
    if not isinstance(body, list):
        return False
    index = chance.randrange(len(body))
    statement, roll = body[index], chance.random()
    values = [part for part in ast.walk(statement) if isinstance(part, ast.BinOp | ast.Call | ast.Attribute)]
    if roll < 0.3 and index:
        body[index - 1 : index + 1] = [statement, body[index - 1]]
    elif roll < 0.6 and values:  # Into a temporary, which may move it out of a branch, a loop or a try.
        value = chance.choice(values)
        body.insert(index, ast.Assign([ast.Name("kept", ast.Store())], copy.deepcopy(value)))
        _become(value, ast.Name("kept", ast.Load()))
    elif roll < 0.85 and isinstance(statement, ast.Try | ast.With | ast.If | ast.For) and len(statement.body) > 1:
        body.insert(index, statement.body.pop(0)) if roll < 0.72 else body.insert(index + 1, statement.body.pop())
    elif isinstance(statement, ast.Try | ast.With):
        body[index : index + 1] = statement.body + getattr(statement, "finalbody", [])
    else:
        body[index] = ast.Pass()
    return True


_REWRITES = (_swap_operands, _restate_comparison, _de_morgan, _invert, _spell_out, _nudge, _rearrange)
