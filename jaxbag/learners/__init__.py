"""One learning algorithm a file, each written for a single weighted sample."""
