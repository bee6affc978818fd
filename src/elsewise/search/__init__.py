"""Search engines, shared by the methods and batched over rows."""
