"""Results: their schema, figures and trust, and how they are read, written and shown."""
