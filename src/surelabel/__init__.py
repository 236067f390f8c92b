"""Find wrong labels, train through them, and predict label sets, each with a stated guarantee.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that torch loads only to train.
"""

import lazy_loader

from surelabel.core import moved as _moved

_moved.serve_moved_modules()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
