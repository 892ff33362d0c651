"""Reads a request as one of the operations that need no model, if that is all that it asks for."""

import re

from rlm_cli.codemods.operations import OPERATIONS, Operation

_KIND = r"(?:function|func|class|constant|variable|method|property|attribute|field|module|package|file|symbol|helper)"
_NO_ARTICLE = rf"(?!(?:a|an|another|the|new|some|each|every) {_KIND}\b)"
# Words that stand for a name or a place, which only a model can work out.
_VAGUE = {"it", "this", "that", "them", "these", "those", "everything", "something", "somewhere", "elsewhere"}


def _name(group: str, kind: str = _KIND) -> str:
    return rf"(?:the )?(?:(?:a )?new )?(?:{kind} )?{_NO_ARTICLE}(?P<{group}>[\w./:-]+)(?: {_KIND})?"


_PLACEHOLDERS = {
    "target": _name("target", kind=f"(?P<kind>{_KIND})"),
    # The module or class that has the target. It is put before the target's name.
    "within": _name("within"),
    "new": _name("new"),
    "parameter": r"(?P<parameter>\w+)",
    "argument": "(?:keyword )?(?:parameter|param|argument|arg|kwarg)",
    "of": "(?:in|of|from|on)",
    "to": "(?:to|into|as|->)",
}


def parse_request(text: str) -> Operation | None:
    """The operation that the words ask for, or None if they ask for anything else or anything more."""
    plain = " ".join(re.sub(r"[`'\"\u2018\u2019\u201c\u201d]|\(\)", "", text).split()).rstrip(".! ")
    plain = re.sub(r"^please,? |,? (please|everywhere)$", "", plain, flags=re.IGNORECASE)
    for operation in OPERATIONS:
        for phrasing in operation.PHRASINGS:
            if found := re.fullmatch(phrasing.format_map(_PLACEHOLDERS), plain, re.IGNORECASE):
                if not _VAGUE.isdisjoint((found["target"].lower(), found["new"].lower())):
                    return None
                fields = {name: _dotted(value) for name, value in found.groupdict().items() if value}
                if within := fields.pop("within", None):
                    fields["target"] = f"{within}.{fields['target']}"
                return operation(**fields | {"kind": found["kind"] and found["kind"].lower()})
    return None


def _dotted(name: str) -> str:
    """Turn a path into a dotted name: `shop/cart.py::total` becomes `shop.cart.total`."""
    name = re.sub(r"(/__init__)?\.py(?=:|$)", "", name.removeprefix("./"))
    return re.sub(r"/|::?", ".", name.rstrip("/"))
