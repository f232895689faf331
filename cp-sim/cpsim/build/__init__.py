"""Builds QEMU, the guest kernel, the root image and CP, and keeps them in the user's cache."""

from cpsim.build.cache import cache_directory
from cpsim.build.products import Products, ensure_model, ensure_products, host_program

__all__ = ["Products", "cache_directory", "ensure_model", "ensure_products", "host_program"]
