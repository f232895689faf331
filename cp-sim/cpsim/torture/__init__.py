"""Tries to make a guest lose a byte, and reports what it took."""
