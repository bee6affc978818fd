"""Drawing on matplotlib axes that the caller supplies, so that nothing here needs pyplot or a display."""
