"""cpsim's own policy: it goes by what a size costs each guest. See docs/methods.md."""
