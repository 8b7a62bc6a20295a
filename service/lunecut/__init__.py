"""Find wrong labels, learn a short list of hyperplanes, and serve it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.learning.editing.editor import SkeletonEditor
    from lunecut.learning.skeleton.graph import beta_skeleton
    from lunecut.learning.training.classifier import AsymmetricClassifier
    from lunecut.model.loading import load_model

__all__ = ["AsymmetricClassifier", "Client", "SkeletonEditor", "beta_skeleton", "load_model"]

# Exported lazily, so that a process that only serves loads neither numba nor scikit-learn.
_MODULES = {
    "AsymmetricClassifier": "lunecut.learning.training.classifier",
    "Client": "lunecut.client.client",
    "SkeletonEditor": "lunecut.learning.editing.editor",
    "beta_skeleton": "lunecut.learning.skeleton.graph",
    "load_model": "lunecut.model.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lunecut' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
