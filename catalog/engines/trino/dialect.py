from catalog.sql.dialect import FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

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

TRINO = Dialect(
    name="trino",
    string=f"(?:[xX]|[uU]&)?{STRING}",
    quoted_name=QUOTED_NAME,
    line_comment=r"--[^\n\r]*",
    nested_comments=False,
    symbols="(),.;+-*/%<>=!|[]",
    quotes_keep_case=False,
    folds_all_letters=True,
    functions=(FUNCTIONS - words("acosh asinh atanh trunc")) | SYNTAX | OWN_FUNCTIONS,
    table_functions=words("unnest"),  # any other is written TABLE(…), which is never a query
    types=words("""
        array bigint boolean char date decimal double hyperloglog int integer interval ipaddress json map real row
        smallint time timestamp tinyint uuid varbinary varchar
    """),
    keywords=KEYWORDS | words("bernoulli system"),
    special_calls=words("JSON_OBJECT JSON_QUERY JSON_VALUE LISTAGG"),
    system_schemas=words("system"),
    system_columns=words("$bucket $file_modified_time $file_size $partition $path $row_id"),
    refused_phrases=r"\bwith (?:function|session) (?!as |\()|\bfor (?:timestamp|version) as\b",
    session_words=words("current_catalog current_path current_role current_schema current_user"),
    using_columns_first=True,
    inlined="",
    lists_cte_columns=True,
    fence=f"LIMIT {2**63 - 1}",  # it drops an OFFSET 0
    compares_any_numbers=False,
)
