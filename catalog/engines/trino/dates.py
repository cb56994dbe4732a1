from dataclasses import replace

from catalog.sql.dates import STANDARD

DATES = replace(STANDARD, instant="TIMESTAMP '{}'")
