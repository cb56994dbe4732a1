"""From an incident to its cause and a checked fix."""
