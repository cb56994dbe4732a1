"""A renamed table or column, a view or a child table inherits its origin's protection until a steward rules."""
