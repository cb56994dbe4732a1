"""SQL as text: what Steward must know of a dialect, and a tokenizer that agrees with the engine."""
