"""The package works where it is put."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import numba.core.caching, numpy

def refuse_usual_folders(locator, make=numba.core.caching._CacheLocator.ensure_cache_path):
    if "lunecut-kernels" not in locator.get_cache_path():
        raise PermissionError
    make(locator)

numba.core.caching._CacheLocator.ensure_cache_path = refuse_usual_folders  # root, who runs CI, could write anywhere
from lunecut import AsymmetricClassifier, SkeletonEditor, beta_skeleton
from lunecut.learning.training.leads import Reading
chances = Reading(numpy.array([0]), 1, 0.0).chances(numpy.ones((1, 1), numpy.float32), 2, 0.3)
print(round(float(chances[0, 0]), 3), repr(numba.config.CACHE_DIR))
"""


@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False)])
def test_kernels_compile_where_neither_package_nor_home_is_writable(tmp_path, mode, is_used):
    folder = tmp_path / f"lunecut-kernels-{os.getuid()}"
    folder.mkdir()
    folder.chmod(mode)
    environment = os.environ | {"TMPDIR": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, "-c", KERNEL], env=environment, text=True) == "0.731 ''\n"
    assert any(folder.rglob("*.nbc")) == is_used
