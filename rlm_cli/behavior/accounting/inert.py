"""Lists the only edits that pass without an entry. docs/behavior.md has the same table."""

from enum import StrEnum


class Inert(StrEnum):
    """Each value says when that edit cannot change what the code does."""

    TEXT = "No code reads it"
    ANNOTATION = "It names the same type, or no code reads it"
    EXPORTS = "No code reads it, and no `import *` gives a name another meaning"
    DEFINITION = "Nothing may register it, override through it or look it up, and the code that names it is compared"
    IMPORT = "The same statements with effects run, and the code that uses its names is compared"
    ORDER = "Each statement sees the same names, and none with an effect changes places with one that it may affect"
    UNRUN = "It is under `if TYPE_CHECKING`, or in a stub file"
    SCRIPT = "Only its imports and renamed names differ"
