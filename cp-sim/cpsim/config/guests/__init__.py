"""The steps from an experiment to its guests. `cpsim.config.system` takes them in order."""
