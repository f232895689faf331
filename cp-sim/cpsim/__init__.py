"""z/VM-style cooperative memory management for real s390x Linux guests."""

__version__ = "0.1.0"
