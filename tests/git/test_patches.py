import pytest

from rlm_cli import CodeChange, RlmError

FORMS = {
    "as it is": lambda patch: patch,
    "CRLF": lambda patch: patch.replace(b"\n", b"\r\n"),
    "BOM": lambda patch: b"\xef\xbb\xbf" + patch,
    "UTF-16": lambda patch: patch.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "no final newline": lambda patch: patch[:-1],
    "fenced": lambda patch: b"Here you are:\n\n```diff\n" + patch + b"```\n\nDone.\n",
}


def edited(shop, *diff_options):
    shop.break_total().write({"shop/new.py": "a = 1\n"}).git("add", "--all")
    tree, patch = shop.git("write-tree").strip(), shop.git("diff", "--cached", *diff_options).encode()
    shop.git("reset", "--hard")
    return tree, patch


@pytest.mark.parametrize("form", FORMS)
def test_patches_as_people_save_them(shop, form):
    tree, patch = edited(shop)
    assert CodeChange.from_patch(FORMS[form](patch), shop.path).head.tree == tree


def test_a_patch_without_prefixes_puts_new_files_in_their_folder(shop):
    tree, patch = edited(shop, "--no-prefix")
    assert CodeChange.from_patch(patch, shop.path / "tests").head.tree == tree


def test_a_folder_named_like_a_prefix(shop):
    tree, patch = edited(shop.write({"b/new.py": "b = 1\n"}), "--no-prefix")
    assert CodeChange.from_patch(patch, shop.path).head.tree == tree


def test_a_patch_from_plain_diff(shop):
    patch = (
        "--- cart.py.orig\t2026-01-01\n+++ cart.py\t2026-01-01\n@@ -2 +2 @@\n-    return sum(prices)\n+    return 0\n"
    )
    assert CodeChange.from_patch(patch, shop.path / "shop").head.read("shop/cart.py").endswith(b"return 0\n")


def test_format_patch_keeps_its_message(shop):
    patch = shop.break_total().commit(message="Add one").git("format-patch", "-1", "--stdout")
    change = CodeChange.from_patch(patch, shop.path, base="HEAD^")
    assert (change.message, change.head.tree) == ("Add one", shop.git("rev-parse", "HEAD^{tree}").strip())


def test_a_patch_of_a_crlf_file_keeps_its_line_endings(shop):
    shop.commit({"dos.py": b"a = 1\r\n"})
    patch = b"--- a/dos.py\n+++ b/dos.py\n@@ -1 +1 @@\n-a = 1\r\n+a = 2\r\n"
    assert CodeChange.from_patch(patch, shop.path).head.read("dos.py") == b"a = 2\r\n"


@pytest.mark.parametrize("name", ["b/../outside.py", "/tmp/outside.py", "b/.git/hooks/pre-commit"])
def test_a_patch_may_not_leave_the_repository(shop, name):
    with pytest.raises(RlmError, match="outside the repository"):
        CodeChange.from_patch(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+a = 1\n", shop.path)
