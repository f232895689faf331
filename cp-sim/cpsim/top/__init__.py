"""The terminal dashboard. One thread talks to CP and leaves snapshots, and another draws them."""
