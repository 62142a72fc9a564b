from .combining import ColorHistogram as ColorHistogram
