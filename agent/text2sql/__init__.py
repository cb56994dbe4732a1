"""A model, or Oracle's Select AI, writes one query outside the chat's loop."""
