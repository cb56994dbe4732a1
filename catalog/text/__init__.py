"""Text as people type it: when two spellings are the same, and how a sentence becomes search terms."""
