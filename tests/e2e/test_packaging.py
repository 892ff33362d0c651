import os
import subprocess
import sys
import zipfile

import pytest
from support import ROOT


@pytest.mark.slow
def test_the_demo_runs_from_a_built_wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/rlm_cli/_fixtures/demo/hurried.patch").exists()
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-m", "rlm_cli", "demo"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(words in done.stdout for words in ("shop/invoice.py:7", "test_shipping_is_free", "PASSED", "VERIFIED"))
