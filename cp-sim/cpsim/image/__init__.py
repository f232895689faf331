"""Makes disks by running Debian's own programs in a guest."""
