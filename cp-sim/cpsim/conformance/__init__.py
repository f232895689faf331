"""Runs bare-metal test images under CP: the project's own, and those of kvm-unit-tests."""
