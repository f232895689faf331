"""What cpsim and VMRM share: errors, units, CP's samples, and reading and writing files."""
