"""Image classification that makes better mistakes, and image tagging.

`__init__.pyi` lists the names. Each is imported on first use, so that the command starts quickly.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
