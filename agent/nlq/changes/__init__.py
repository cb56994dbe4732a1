"""Why did it change? Reads the question, splits a metric's change between two periods, and words the answer."""
