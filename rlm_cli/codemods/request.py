"""Telling a mechanical request from one that needs a model."""

import re
from dataclasses import dataclass
from typing import Literal

Action = Literal["rename", "move"]
_KIND = r"(?:function|func|class|constant|variable|method|property|attribute|field|module|package|file|symbol|helper)"
_NO_ARTICLE = rf"(?!(?:a|an|another|the|new|some|each|every) {_KIND}\b)"
_PARAMETER = r"(?:keyword )?(?:parameter|param|argument|arg|kwarg)"
# Words that stand for a name or a place, which only a model can work out.
_VAGUE = {"it", "this", "that", "them", "these", "those", "everything", "something", "somewhere", "elsewhere"}


def _name(group: str) -> str:
    return rf"(?:the )?(?:(?:a )?new )?(?:(?P<{group}_kind>{_KIND}) )?{_NO_ARTICLE}(?P<{group}>[\w./:-]+)(?: {_KIND})?"


_TO = rf" (?:to|into|as|->) {_name('new')}"
_WITHIN = rf"(?: (?:in|of|from|on) {_name('within')})?"
_FORMS: tuple[tuple[Action, str], ...] = (
    ("rename", rf"rename (?:the )?{_PARAMETER} (?P<parameter>\w+) (?:of|in|on) {_name('target')}{_WITHIN}{_TO}"),
    ("rename", rf"rename (?:the )?(?P<parameter>\w+) {_PARAMETER} (?:of|in|on) {_name('target')}{_WITHIN}{_TO}"),
    ("rename", rf"rename (?:the )?{_PARAMETER} (?P<parameter>\w+){_TO} (?:of|in|on) {_name('target')}"),
    ("rename", rf"rename {_name('target')}{_WITHIN}{_TO}"),
    ("rename", rf"rename {_name('target')}{_TO} in {_name('within')}"),
    ("move", rf"move {_name('target')}{_WITHIN}{_TO}"),
)


@dataclass(frozen=True)
class Request:
    action: Action
    # Dotted, and perhaps only the end of the full name.
    target: str
    # The new name, or where to move to.
    new: str
    # The target's parameter, if that is what is renamed.
    parameter: str | None = None
    # What the user called the target, such as "method". It settles a tie.
    kind: str | None = None


def parse_request(text: str) -> Request | None:
    """None if the words ask for anything but one rename or one move."""
    plain = " ".join(re.sub(r"[`'\"\u2018\u2019\u201c\u201d]|\(\)", "", text).split()).rstrip(".! ")
    plain = re.sub(r"^please,? |,? (please|everywhere)$", "", plain, flags=re.IGNORECASE)
    for action, form in _FORMS:
        if found := re.fullmatch(form, plain, re.IGNORECASE):
            parts = found.groupdict()
            if not _VAGUE.isdisjoint((parts["target"].lower(), parts["new"].lower())):
                return None
            target = ".".join(_dotted(name) for name in (parts.get("within"), parts["target"]) if name)
            kind = parts["target_kind"] and parts["target_kind"].lower()
            return Request(action, target, _dotted(parts["new"]), parts.get("parameter"), kind)
    return None


def _dotted(name: str) -> str:
    """`shop/cart.py::total` is `shop.cart.total`."""
    name = re.sub(r"(/__init__)?\.py(?=:|$)", "", name.removeprefix("./"))
    return re.sub(r"/|::?", ".", name.rstrip("/"))
