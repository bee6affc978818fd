"""Small networks trained on the data. Every module here but `adam` imports torch, so import them only when needed."""
