"""The suite can fail: plant a fault in a copy of the package, and the tests that should notice it do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import magnet_ref

FAULTS = {
    "a wrong sign": ("graphs/matrices.py", "angle = 2 * np.pi", "angle = -2 * np.pi", "test_theorems.py"),
    "a dropped two-way edge": ("graphs/matrices.py", "(out + back) / 2)", "abs(out - back) / 2)", "test_theorems.py"),
    "a missing conjugate": (  # dW = Re(Xᵀ G) in place of Re(Xᴴ G)
        "backends/plain.py",
        "@ G.reshape(-1, G.shape[2])",
        "@ (G * [[1], [-1]][: G.shape[1]]).reshape(-1, G.shape[2])",
        "../gradients/test_layers.py::test_conv_gradients_match_finite_differences[numpy]",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_suite_catches(fault, tmp_path):
    file, right, wrong, tests = FAULTS[fault]
    copy = shutil.copytree(Path(magnet_ref.__file__).parent, tmp_path / "magnet_ref", ignore=lambda *_: ["__pycache__"])
    source = (copy / file).read_text(encoding="utf-8")
    assert source.count(right) == 1
    (copy / file).write_text(source.replace(right, wrong), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", f"{Path(__file__).parent / tests}"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"HYPOTHESIS_PROFILE": "unshrunk"}, capture_output=True
    )
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert b"AssertionError" in result.stdout
