"""No job with the default options waits for the compiler."""

import subprocess
import sys

# In a process of its own, since other tests have compiled kernels in this one.
SCRIPT = """
import gc, numpy as np, pandas as pd
from lunecut import AsymmetricClassifier, SkeletonEditor
from lunecut.app.jobs.warmup import warm_up

def loaded():
    kernels = (each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher")
    return {(kernel.py_func.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

warm_up()
before, rng = loaded(), np.random.default_rng(1)
for classes in 2, 12:
    labels = rng.integers(classes, size=400)
    table = pd.DataFrame({name: rng.choice([*"abcd"], 400) for name in ("plan", "region")})
    table["size"] = labels + rng.normal(size=400)
    table["note"] = [f"about topic{label} and word{rng.integers(300)} of word{rng.integers(300)}" for label in labels]
    for part in table, table[["note"]]:
        AsymmetricClassifier().fit(*SkeletonEditor().fit_resample(part, labels))
print(len(before) > 0, sorted(loaded() - before))
"""


def test_the_warm_up_loads_the_kernels_of_texts_and_categories():
    ended = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ended.stdout.strip() == "True []", ended.stdout + ended.stderr
