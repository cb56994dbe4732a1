"""The functions that a query may call on Trino, and where its manual describes them."""

from catalog.sql.dialect import words
from catalog.sql.manual import ON_NUMBERS, QUANTIFIERS, STANDARD_FORMS, Manual, Page, forms, named

SYNTAX = words("""
    all any array cast coalesce current_time current_timestamp exists extract format grouping if json_array json_exists
    json_object json_query json_value listagg localtime localtimestamp normalize nullif position row some trim try
    try_cast unnest
""")
# Left out: whatever describes the session or the server, or calls another service.
OWN_FUNCTIONS = words("""
    beta_cdf cbrt cosine_similarity e from_base greatest infinity inverse_beta_cdf inverse_normal_cdf is_finite
    is_infinite is_nan least log2 nan normal_cdf rand to_base truncate width_bucket wilson_interval_lower
    wilson_interval_upper bit_count bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
    bitwise_xor

    chr codepoint concat concat_ws format_number from_utf8 hamming_distance levenshtein_distance lpad luhn_check
    regexp_count regexp_extract regexp_extract_all regexp_like regexp_position regexp_replace regexp_split reverse rpad
    soundex split split_part split_to_map split_to_multimap starts_with strpos to_utf8 translate word_stem
    crc32 from_base64 from_base64url from_hex md5 sha1 sha256 sha512 to_base64 to_base64url to_hex xxhash64
    url_decode url_encode url_extract_fragment url_extract_host url_extract_parameter url_extract_path url_extract_port
    url_extract_protocol url_extract_query typeof uuid

    at_timezone current_timezone date date_add date_diff date_format date_parse date_trunc day day_of_month day_of_week
    day_of_year dow doy format_datetime from_iso8601_date from_iso8601_timestamp from_iso8601_timestamp_nanos
    from_unixtime from_unixtime_nanos hour human_readable_seconds last_day_of_month millisecond minute month now
    parse_datetime parse_duration quarter second timezone_hour timezone_minute to_iso8601 to_milliseconds to_unixtime
    week week_of_year with_timezone year year_of_week yow

    any_value approx_distinct approx_most_frequent approx_percentile approx_set arbitrary array_agg bitwise_and_agg
    bitwise_or_agg bool_and bool_or checksum corr count_if covar_pop covar_samp every geometric_mean histogram kurtosis
    map_agg map_union max_by merge min_by multimap_agg numeric_histogram reduce_agg regr_intercept regr_slope skewness
    stddev stddev_pop stddev_samp var_pop var_samp variance

    all_match any_match array_distinct array_except array_intersect array_join array_max array_min array_position
    array_remove array_sort array_union arrays_overlap cardinality combinations contains contains_sequence element_at
    filter flatten ngrams none_match reduce repeat sequence shuffle slice transform trim_array zip zip_with
    map map_concat map_entries map_filter map_from_entries map_keys map_values map_zip_with multimap_from_entries
    transform_keys transform_values

    is_json_scalar json_array_contains json_array_get json_array_length json_extract json_extract_scalar json_format
    json_parse json_size
""")

MANUAL = Manual(
    root="https://trino.io/docs/current/functions/",
    forms=forms(
        *STANDARD_FORMS, "IF(condition, value, value)", "ROW(value, ...)", "TRY(value)", "TRY_CAST(value AS type)"
    )
    | QUANTIFIERS,
    pages=(
        Page("window", "window.html", "window "),
        Page("aggregate", "aggregate.html", "aggregate "),
        Page("conditional", "conditional.html", named("case coalesce if nullif try")),
        Page("conversion", "conversion.html", named("cast try_cast typeof")),
        Page("json", "json.html", named(r"\w*json\w*")),
        Page("pattern", "regexp.html", named(r"regexp_\w+")),
        Page("date", "datetime.html", r".*(?:(?<![a-z])(?:date|time)|interval|localtime)"),
        Page("text", "string.html", r"\w+ \w+\(varchar"),
        Page("math", "math.html", ON_NUMBERS),
        Page("list", "array.html", ".*array"),
    ),
    overview="list.html",
)
