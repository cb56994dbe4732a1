"""The functions that a query may call on MySQL, and where its manual describes them."""

from catalog.sql.dialect import words
from catalog.sql.manual import COMMON_FORMS, QUANTIFIERS, Manual, Page, forms, named

SYNTAX = words("all any cast convert exists extract position row some")

# Those of MySQL or MariaDB that only compute, by category.
PURE_FUNCTIONS = {
    "aggregate": """
        avg bit_and bit_or bit_xor count group_concat grouping json_arrayagg json_objectagg max min std stddev
        stddev_pop stddev_samp sum var_pop var_samp variance any_value
    """,
    "window": """
        cume_dist dense_rank first_value lag last_value lead median nth_value ntile percent_rank percentile_cont
        percentile_disc rank row_number
    """,
    "conditional": "coalesce greatest if ifnull isnull least nullif nvl nvl2",
    "math": """
        abs acos asin atan atan2 bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod pi
        pow power radians rand round sign sin sqrt tan truncate
    """,
    "text": """
        ascii bin bit_length char char_length character_length chr concat concat_ws elt export_set field find_in_set
        format from_base64 hex insert instr lcase left length locate lower lpad ltrim make_set md5 mid oct octet_length
        ord quote regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right rpad rtrim sha sha1
        sha2 soundex space strcmp substr substring substring_index to_base64 trim ucase unhex upper
    """,
    "date": """
        add_months adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date date_add
        date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear from_days from_unixtime get_format hour
        last_day localtime localtimestamp makedate maketime microsecond minute month monthname now period_add
        period_diff quarter sec_to_time second str_to_date subdate subtime sysdate time time_format time_to_sec timediff
        timestamp timestampadd timestampdiff to_char to_days to_seconds unix_timestamp utc_date utc_time utc_timestamp
        week weekday weekofyear year yearweek
    """,
    "json": """
        json_array json_array_append json_array_insert json_contains json_contains_path json_depth json_exists
        json_extract json_insert json_keys json_length json_merge_patch json_merge_preserve json_object json_overlaps
        json_pretty json_query json_quote json_remove json_replace json_search json_set json_type json_unquote
        json_valid json_value
    """,
    "other": """
        bin_to_uuid inet6_aton inet6_ntoa inet_aton inet_ntoa is_ipv4 is_ipv6 is_uuid st_astext st_contains st_distance
        st_distance_sphere st_geomfromtext st_within st_x st_y uuid uuid_to_bin
    """,
}
OTHER_FUNCTIONS = """
    benchmark connection_id database extractvalue found_rows get_lock is_free_lock is_used_lock last_insert_id load_file
    release_all_locks release_lock row_count schema session_user sleep system_user updatexml user uuid_short version
"""

_SCALAR = ("EXTRACT(field FROM date)", "POSITION(text IN text)", "TRIM(BOTH text FROM text)")

MANUAL = Manual(
    root="https://dev.mysql.com/doc/refman/8.4/en/",
    forms=forms(*COMMON_FORMS, *_SCALAR, "CONVERT(value, type)") | QUANTIFIERS,
    pages=(
        Page("window", "window-function-descriptions.html", "window "),
        Page("aggregate", "aggregate-functions.html", "aggregate "),
        Page("conditional", "flow-control-functions.html", f"conditional |{named('case')}"),
        Page("conversion", "cast-functions.html", named("cast convert")),
        Page("json", "json-functions.html", "json "),
        Page("date", "date-and-time-functions.html", f"date |{named('extract')}"),
        Page("text", "string-functions.html", f"text |{named('position')}"),
        Page("math", "mathematical-functions.html", "math "),
    ),
    overview="built-in-function-reference.html",
)
