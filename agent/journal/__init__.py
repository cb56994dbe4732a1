"""What a running turn writes, who may write it, and how its followers hear of it."""
