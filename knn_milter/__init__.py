"""A nearest-neighbour spam filter for Postfix and Sendmail."""

__version__ = "0.3.0"
