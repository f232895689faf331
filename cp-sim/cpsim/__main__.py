"""`python -m cpsim`, the same as the `cpsim` command."""

from cpsim.cli import main

main()
