"""Goes through a change file by file, and puts every difference in an entry or in the table of inert edits."""

import ast
import posixpath
import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.computed_names import distant_lookups_of, imports_by_name
from rlm_cli.analysis.mentions import Mention, everywhere, mentions_of
from rlm_cli.analysis.product_code import is_test
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import computed_uses
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import BLOCKS, is_text, tokens
from rlm_cli.behavior.accounting.account import Account, Entry, Inert, role_of
from rlm_cli.behavior.accounting.annotations import MODULES_OF_TYPES
from rlm_cli.behavior.accounting.class_survey import header_of, is_only_declared, survey_fields, survey_member
from rlm_cli.behavior.accounting.effects import reaches_outside
from rlm_cli.behavior.accounting.module_survey import ModuleSurvey
from rlm_cli.behavior.accounting.stale_readers import StaleReaders
from rlm_cli.behavior.accounting.trait_survey import survey_traits
from rlm_cli.behavior.decorators import handling_of
from rlm_cli.behavior.libraries import COMMON_ATTRIBUTES, has_library_base
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.snapshot import Snapshot

# What a module says about itself.
_METADATA = ("__author__", "__license__", "__copyright__", "__email__", "__credits__", "__maintainer__")
_SHEBANG = re.compile(rb"#![^\n]*\b(python[\d.]*|pypy[\d.]*|uv run)\b")


def product_files(change: CodeChange) -> list[ChangedFile]:
    """The changed files that hold Python code outside the tests."""
    modules = (file for file in change.python_files if not file.new_path or change.head.read(file.path) is not None)
    scripts = (file for file in change.files if _is_script(change, file))
    return [
        file
        for file in (*modules, *scripts)
        if not all(is_test(change, path) for path in {file.path, file.old_path} if path)
    ]


def is_private_name(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


class Survey:
    """Making one surveys the whole change, and leaves the result in `account`."""

    def __init__(self, base: Program, head: Program) -> None:
        self._base, self._head, self._change = base, head, head.change
        self._stale = StaleReaders(base, head)
        self.account = Account()
        modules = [module for file in product_files(self._change) if (module := self._survey_file(file))]
        for old, new in self._stale.elsewhere():
            if new.qualname:
                self._survey_pair(old, new)
            else:
                modules.append(Entry(old, new))
                self._survey_reexports(modules[-1], old.path, new.path)
        for name, reader, is_answerable in self._stale.readers_of_lost_attributes():
            if (entry := Entry.of(head, reader)).pair:
                is_run = is_answerable and reader.kind not in (SymbolKind.MODULE, SymbolKind.CLASS)
                reason = f"it uses an attribute {name}, which the change renames or removes"
                (self.account.doubt if is_run else self.account.give_up)(entry, reason)
        # Modules come last, so that they do not repeat what their symbols have reported.
        module_survey = ModuleSurvey(base, head, self.account)
        for module in () if self._stale.is_every_name_as_before else dict.fromkeys(modules):
            module_survey.survey(module)

    def _survey_file(self, file: ChangedFile) -> Entry | None:
        """Surveys a file's symbols. Returns its module if what importing it does has yet to be surveyed."""
        change, account = self._change, self.account
        sides = (self._base, file.old_path), (self._head, file.new_path)
        old, new = (program.symbols(path) if path else {} for program, path in sides)
        module = Entry(old.get(""), new.get(""))
        if file.path.endswith(".pyi"):
            account.excuse(file.path, Inert.UNRUN)
        elif file.new_path and any(path and program.index.tree(path) is None for program, path in sides):
            reason = self._head.index.limit_passed(file.path) or "does not parse on both sides"
            account.give_up(module, f"it {reason}")
        elif file.path.endswith(".py"):
            self._survey_symbols(module, [*old.values()][1:], [*new.values()][1:])
            return module
        elif _only_follows_renames(change, file):
            account.excuse(file.path, Inert.SCRIPT)
        else:
            account.give_up(module, "it is a script that cannot be imported")
        return None

    def _survey_symbols(self, module: Entry, olds: list[Symbol], news: list[Symbol]) -> None:
        pairs = self._change.pairs
        for old in (old for old in olds if old not in pairs.forward):
            self._survey_one_sided(old, self._base)
        for new in news:
            if old := pairs.backward.get(new):
                self._survey_pair(old, new)
            else:
                self._survey_one_sided(new, self._head)
        if module.old and module.new:
            survey_traits(self._base, self._head, module, self.account)
            if not self._stale.is_every_name_as_before:
                self._survey_reexports(module, module.old.path, module.new.path)
            for symbol in _reordered([pairs.forward.get(old) for old in olds], news):
                self._survey_lookups(self._head, symbol, "is defined in another order", only_listings=True)
            if _texts(self._base, module.old.path) != _texts(self._head, module.new.path):
                self.account.excuse(module.new.path, Inert.TEXT)

    def _survey_pair(self, old: Symbol, new: Symbol) -> None:
        base, head, account, entry = self._base, self._head, self.account, Entry(old, new)
        if self._stale.is_every_name_as_before and old.content == new.content:
            if new.is_class:  # Its docstring may have been moved away from the top.
                survey_traits(base, head, entry, account)
            return
        if _never_runs(base, old) and _never_runs(head, new):
            if old.content != new.content:
                account.excuse(new.path, Inert.UNRUN)
            return
        if _is_only_metadata(head, new):
            if old.content != new.content:
                account.excuse(new.path, Inert.EXPORTS)
            return
        if new.short_name == old.short_name == "__slots__" and not mentions_of(head, new):
            return  # Its class is compared.
        old_home, new_home = base.symbols(old.path)[old.owner], head.symbols(new.path)[new.owner]
        is_renamed_or_moved = old.short_name != new.short_name or base.counterpart(old_home) != new_home
        if is_renamed_or_moved:
            self._survey_absence(base, old)
            self._survey_absence(head, new)
        is_class = old.is_class and new.is_class
        # The content of a class is its docstring and its loose statements, which are accounted for elsewhere.
        if is_class:
            is_edited = header_of(base, old) != header_of(head, new)
        else:
            is_edited = (old.kind, old.content) != (new.kind, new.content)
        is_in_a_moved_file = old.path != new.path and not old.owner
        if is_edited or is_renamed_or_moved or is_in_a_moved_file or self._stale.reads_otherwise(old, new):
            account.compare(entry)
        if is_class:
            survey_fields(base, head, entry, account)
        survey_traits(base, head, entry, account)

    def _survey_one_sided(self, symbol: Symbol, program: Program) -> None:
        """Surveys a symbol that the change adds or removes."""
        account, owner = self.account, program.owner(symbol)
        if _is_only_metadata(program, symbol):
            account.excuse(symbol.path, Inert.EXPORTS)
            return
        if _never_runs(program, symbol):
            account.excuse(symbol.path, Inert.UNRUN)
            return
        if owner and is_only_declared(program, symbol):
            account.excuse(symbol.path, Inert.ANNOTATION)
            return
        (account.removed if program.is_base else account.added).append(symbol)
        if owner and not Entry.of(program, owner).pair:
            return
        entry, what = Entry.of(program, symbol), "gone" if program.is_base else "new"
        self._survey_absence(program, symbol)
        handling = handling_of(program, symbol)
        if handling.is_unknown or (handling.is_kept and not symbol.is_class):
            account.give_up(entry, f"it is {what}, and its decorator may register it")
        elif symbol.is_class and _is_for_a_library(program, symbol):
            account.give_up(entry, f"it is {what}, and only a library can be using it, through its base class")
        elif symbol.short_name in ("__getattr__", "__dir__", "__path__") and not owner:
            account.give_up(entry, f"it is {what}, and Python uses it without naming it")
        elif _is_a_setting(program, symbol):
            account.give_up(entry, f"it is {what}, in a module that is loaded by its name")
        else:
            account.excuse(symbol.path, Inert.DEFINITION)

    def _survey_absence(self, program: Program, symbol: Symbol) -> None:
        """Finds the code that may notice that the other side has nothing of this name in this place."""
        if (owner := program.owner(symbol)) and (holder := Entry.of(program, owner)).pair:
            survey_member(program, self._head, holder, symbol, self.account)
        self._survey_lookups(program, symbol, "is on one side only")
        for place in everywhere(self._head, symbol.short_name):
            is_a_lookup = _spells_for_a_lookup(place, symbol, program.is_base)
            if is_a_lookup and (reader := Entry.of(self._head, place.holder)).pair:
                self.account.give_up(reader, f"it spells {symbol.short_name} in a string, and that is on one side only")

    def _survey_lookups(self, program: Program, symbol: Symbol, edit: str, only_listings: bool = False) -> None:
        distant = set(distant_lookups_of(program, symbol))
        for place in computed_uses(program, symbol):
            if only_listings and place.word in ("getattr", "hasattr", "dir", "getmembers", "eval", "exec"):
                continue
            if (reader := Entry.of(program, place.holder)).pair:
                reason = f"it may look up {symbol.short_name} by a computed name, and that {edit}"
                is_loose = reader.symbol.kind in (SymbolKind.MODULE, SymbolKind.CLASS)
                if place in distant or (is_loose and (reader.symbol.qualname or reaches_outside(program, place))):
                    self.account.give_up(reader, reason)
                else:
                    self.account.doubt(reader, reason)
                if not reader.symbol.qualname:
                    self.account.imported.setdefault(reader, [])
                self.account.looked_up.setdefault(reader, set()).add(symbol.short_name)

    def _survey_reexports(self, module: Entry, old_path: str, new_path: str) -> None:
        for name in self._stale.repointed(old_path, new_path):
            meanings = self._base.resolve(old_path, name), self._head.resolve(new_path, name)
            if all(meaning.name in [f"{home}.{name}" for home in MODULES_OF_TYPES] for meaning in meanings):
                continue  # It was imported for annotations, and is the same type.
            old, new = (meaning.symbol for meaning in meanings)
            is_another = old and new and role_of(old) == role_of(new) and self._change.new_self(old) != new
            if is_another and not is_private_name(name):
                self.account.compare(Entry(old, new))
            elif not is_private_name(name) and (old or new or self._head.module(new_path).is_package):
                self.account.give_up(module, f"{name} now comes from somewhere else")


def _never_runs(program: Program, symbol: Symbol) -> bool:
    """Whether it is defined only under `if TYPE_CHECKING`, so that running its module does not bind it."""
    return symbol.qualname.partition(".")[0] not in program.module(symbol.path).bindings


def _is_only_metadata(program: Program, symbol: Symbol) -> bool:
    """Whether it is an unread `__author__` or the like, or `__all__`, which is surveyed with its module's import."""
    name = symbol.qualname
    return name == "__all__" or (name in _METADATA and not mentions_of(program, symbol))


def _spells_for_a_lookup(place: Mention, symbol: Symbol, is_lost: bool) -> bool:
    """Whether a place is a path such as "shop.app:main" that now leads nowhere, or a `hasattr` with a new answer."""
    text = place.node.value if isinstance(place.node, ast.Constant) else None
    if not isinstance(text, str):
        return False
    if not symbol.owner:
        is_its_path = text.replace(":", ".") == symbol.name
        return is_lost and is_its_path and place.program.is_undefined(symbol.path, symbol.short_name)
    match place.given_to:
        case (
            ast.Call(func=ast.Name(id="hasattr"), args=[_, place.node, *_])
            | ast.Call(func=ast.Name(id="getattr"), args=[_, place.node, _, *_])
        ) if symbol.short_name not in COMMON_ATTRIBUTES:
            old = place.program.counterpart(place.holder)
            return bool(old and f"={text!r}" in old.content)
    return False


def _is_for_a_library(program: Program, symbol: Symbol) -> bool:
    is_public = not is_private_name(symbol.short_name)
    return is_public and has_library_base(program, symbol) and not mentions_of(program, symbol)


def _is_a_setting(program: Program, symbol: Symbol) -> bool:
    """Whether it is a variable that no code mentions, in a module that something loads by name and may read."""
    if not symbol.is_variable or symbol.owner or symbol.short_name.startswith("_"):
        return False
    is_loaded_by_name = "settings" in symbol.module.split(".") or bool(imports_by_name(program, symbol.module))
    return is_loaded_by_name and not mentions_of(program, symbol)


def _reordered(before: list[Symbol | None], after: list[Symbol]) -> list[Symbol]:
    kept = set(before) & set(after)
    places = zip((each for each in before if each in kept), (each for each in after if each in kept), strict=True)
    return [now for was, now in places if was != now]


def _texts(program: Program, path: str) -> list[str]:
    """A file's docstrings and `pass` statements, with their places in their blocks."""
    blocks = (getattr(node, block, []) for node in ast.walk(program.module(path).tree) for block in BLOCKS)
    statements = (each for block in blocks if isinstance(block, list) for each in enumerate(block))
    return list(tokens([[place, node] for place, node in statements if is_text(node) or isinstance(node, ast.Pass)]))


def _is_script(change: CodeChange, file: ChangedFile) -> bool:
    """Whether both sides have it as a Python script whose name does not end in `.py`, so that it cannot be imported."""
    if not file.old_path or not file.new_path or posixpath.splitext(file.path)[1] not in ("", ".pyw", ".cgi", ".wsgi"):
        return False
    return "." in posixpath.basename(file.path)[1:] or bool(_SHEBANG.match(change.head.read(file.path) or b""))


def _only_follows_renames(change: CodeChange, file: ChangedFile) -> bool:
    old, new = _script_words(change, change.base, file.old_path or ""), _script_words(change, change.head, file.path)
    return old is not None and [change.renamed_words.get(word, word) for word in old] == new


def _script_words(change: CodeChange, side: Snapshot, path: str) -> list[str] | None:
    """A script's tokens. An import from a module that gained or lost a moved symbol counts by its names alone."""
    if (tree := change.tree(side, path)) is None:
        return None
    moved = {each.module for pair in change.pairs.forward.items() if pair[0].module != pair[1].module for each in pair}
    words = []
    for node in (node for node in tree.body if not is_text(node)):
        words += tokens(node.names if isinstance(node, ast.ImportFrom) and node.module in moved else node)
    return words
