"""Find wrong labels, learn a short list of hyperplanes, and serve it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.editing.editor import SkeletonEditor
    from lunecut.model.loading import load_model
    from lunecut.skeleton.graph import beta_skeleton
    from lunecut.training.classifier import AsymmetricClassifier

__all__ = ["AsymmetricClassifier", "Client", "SkeletonEditor", "beta_skeleton", "load_model"]

# Exported lazily, so that a process that only serves loads neither numba nor scikit-learn.
_MODULES = {
    "AsymmetricClassifier": "lunecut.training.classifier",
    "Client": "lunecut.client.client",
    "SkeletonEditor": "lunecut.editing.editor",
    "beta_skeleton": "lunecut.skeleton.graph",
    "load_model": "lunecut.model.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lunecut' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
