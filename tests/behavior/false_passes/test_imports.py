"""Edits to what importing a module does that look like refactorings, and are not."""

import pytest

EDITS = {
    "handlers_in_another_order": """
         from PKG.bus import handler
        +@handler
        +def charge(): ...
         @handler
         def validate(): ...
        -@handler
        -def charge(): ...
        ## bus
         HANDLERS = {}
         def handler(function):
             HANDLERS[function.__name__] = function
             return function
        ## probe
        import PKG.bus
        seen = list(PKG.bus.HANDLERS)
    """,
    "subclasses_in_another_order": """
         class Codec:
             @classmethod
             def default(cls):
                 return cls.__subclasses__()[0].name
        +class Xml(Codec):
        +    name = "xml"
         class Json(Codec):
             name = "json"
        -class Xml(Codec):
        -    name = "xml"
        ## probe
        seen = m.Codec.default()
    """,
    "subclass_that_registers_itself": """
         from PKG.formats import Format
        -class Csv(Format): ...
        ## formats
         class Format:
             known = []
             def __init_subclass__(cls):
                 cls.known.append(cls.__name__)
        ## probe
        seen = m.Format.known
    """,
    "imports_sorted_around_a_setting": """
        +from PKG.client import HOST
         from PKG.environment import load
        -from PKG.client import HOST
        ## environment
         import os
         def load():
             os.environ["SHOP_HOST"] = "here"
         load()
        ## client
         import os
         HOST = os.environ.get("SHOP_HOST")
        ## probe
        seen = m.HOST
    """,
    "unused_name_whose_module_registers": """
        -from PKG.gzip_codec import Gzip
         from PKG.codecs import CODECS
        ## gzip_codec
         from PKG.codecs import CODECS
         class Gzip: ...
         CODECS["gz"] = Gzip
        ## codecs
         CODECS = {}
        ## probe
        seen = list(m.CODECS)
    """,
    "registering_module_moved_for_checkers": """
         from __future__ import annotations
         import typing
        -from PKG.farewell import Farewell
        +if typing.TYPE_CHECKING:
        +    from PKG.farewell import Farewell
         def show(farewell: Farewell): ...
        ## farewell
         import sys
         class Farewell: ...
         sys.path.append("plugins")
        ## probe
        import sys
        seen = "plugins" in sys.path
    """,
    "script_moved_to_another_file": """
         from PKG import tool
        -if __name__ == "__main__":
        -    raise SystemExit(3)
        ## tool
         NAME = "tool"
        +if __name__ == "__main__":
        +    raise SystemExit(3)
        ## probe
        import runpy
        seen = bool(runpy.run_path(m.__file__, run_name="__main__"))
    """,
    "submodule_no_longer_imported": """
        -import xml.dom
        +import xml
         def kind():
             return xml.dom.Node.TEXT_NODE
        ## probe
        seen = m.kind()
    """,
    "call_whose_result_nobody_reads": """
         import sys
        +_previous = sys.setrecursionlimit(321)
        ## probe
        import sys
        seen = sys.getrecursionlimit()
    """,
    "function_moved_away_from_its_file": """
        -from PKG.assets import folder
        +from PKG.deep.assets import folder
        ## assets
        -import os
        -def folder():
        -    return os.path.basename(os.path.dirname(__file__))
        ## deep/__init__
         pass
        ## deep/assets
        +import os
        +def folder():
        +    return os.path.basename(os.path.dirname(__file__))
        ## probe
        seen = m.folder()
    """,
}


@pytest.mark.parametrize("name", EDITS)
def test_it_is_not_passed(assert_not_passed, name):
    assert_not_passed(name)
