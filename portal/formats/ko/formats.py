# Django's Korean puts 오전 or 오후 after the time, which no Korean writes.
DATETIME_FORMAT = "Y-m-d H:i"
TIME_FORMAT = "H:i"
