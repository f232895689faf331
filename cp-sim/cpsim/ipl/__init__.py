"""`cpsim ipl`: one kernel or image in the foreground, on QEMU under CP or on Hercules."""
