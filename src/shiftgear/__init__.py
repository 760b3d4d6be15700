"""Judge how much model a prompt deserves, and send it there on a credential that works."""

__version__ = "0.1.0"
