"""Tunes CP's page scanner, as ksmtuned tunes Linux's. See docs/methods.md."""
