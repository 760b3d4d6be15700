"""The built-in judge: a small trained model that needs only the standard library."""

from .model import Model, ModelError, bundled_model
from .verdict import Assessment, assess

__all__ = ["Assessment", "Model", "ModelError", "assess", "bundled_model"]
