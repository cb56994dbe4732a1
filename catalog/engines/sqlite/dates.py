from catalog.sql.dates import ISO_DAY, DateSql, Grain

# Dates are text here. Cutting off the time keeps DATE() from moving one that has an offset into another day.
_DAY = "SUBSTRING({0}, 1, 10)"
DATES = DateSql(
    literal="'{}'",
    from_text=f"DATE({ISO_DAY})",
    typed=False,
    start_of={
        Grain.DAY: f"DATE({_DAY})",
        Grain.WEEK: f"DATE({_DAY}, '-6 days', 'weekday 1')",
        Grain.MONTH: f"DATE({_DAY}, 'start of month')",
        Grain.QUARTER: f"DATE({_DAY}, 'start of month', '-' || ((SUBSTRING({{0}}, 6, 2) - 1) % 3) || ' months')",
        Grain.YEAR: f"DATE({_DAY}, 'start of year')",
    },
)
