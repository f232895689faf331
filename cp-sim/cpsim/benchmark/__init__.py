"""`cpsim bench`: what cpsim costs the host, against plain QEMU. See docs/measurements.md."""
