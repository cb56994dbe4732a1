"""Chooses a chart for a result and writes it as a Vega spec, which a browser or the server then draws.

`spec` is what a user saves, `fields` reads the result, `choice` fills in what the user left open, `grid` arranges the
values, and `drawing` puts them together. Nothing here runs a query or knows a user.
"""
