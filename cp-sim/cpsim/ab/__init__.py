"""`cpsim ab`: whether side B is worse than side A. docs/testing.md explains the method."""
