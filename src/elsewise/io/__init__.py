"""Tables and models on disk. Import from the modules, so that a caller pays only for the libraries that it needs."""
