"""The typed config: the file a validator signs is the whole specification."""

from pdbench.config.loading import ConfigLike, load_config
from pdbench.config.study import Config

__all__ = ["Config", "ConfigLike", "load_config"]
