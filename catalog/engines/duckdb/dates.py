from catalog.sql.dates import STANDARD

DATES = STANDARD
