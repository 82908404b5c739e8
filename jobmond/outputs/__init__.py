"""Where a finished poll goes."""
