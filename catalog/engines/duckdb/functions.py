"""The functions that a query may call on DuckDB, and where its manual describes them."""

from catalog.sql.dialect import words
from catalog.sql.manual import ON_NUMBERS, QUANTIFIERS, STANDARD_FORMS, Manual, Page, forms, named, typed

SYNTAX = words("""
    array columns date extract grouping grouping_id ifnull percentile_cont percentile_disc some try try_cast unpack
""")
TABLE_FUNCTIONS = words("generate_series json_each json_tree range repeat unnest")
# Left out: whatever reads settings, sequences, the catalog or stored statistics (stats, bitstring_agg, enum_range).
OWN_FUNCTIONS = words("""
    add age aggregate ago any_value apply approx_count_distinct approx_quantile approx_top_k arbitrary arg_max
    arg_max_null arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg array_aggr
    array_aggregate array_append array_apply array_cat array_concat array_contains array_cosine_distance
    array_cosine_similarity array_cross_product array_distance array_distinct array_dot_product array_extract
    array_filter array_grade_up array_has array_has_all array_has_any array_indexof array_inner_product array_intersect
    array_length array_negative_dot_product array_negative_inner_product array_pop_back array_pop_front array_position
    array_prepend array_push_back array_push_front array_reduce array_resize array_reverse array_reverse_sort
    array_select array_slice array_sort array_to_json array_to_string array_transform array_unique array_value
    array_where array_zip ascii bar base64 bin binom bit_and bit_count bit_length bit_or bit_position bit_xor bitstring
    bool_and bool_or can_cast_implicitly cardinality cast_to_type cbrt century char_length character_length chr concat
    concat_ws contains corr cot count_if count_star countif covar_pop covar_samp create_sort_key current_date
    current_localtime current_localtimestamp damerau_levenshtein date_add date_diff date_part date_sub date_trunc
    datediff datepart datesub datetrunc day dayname dayofmonth dayofweek dayofyear days_in_month decade decimal_average
    decimal_division decode divide editdist3 element_at encode ends_with entropy epoch epoch_ms epoch_ns epoch_us
    equi_width_bins era error even factorial favg fdiv fill filter first flatten fmod format_bytes
    formatreadabledecimalsize formatreadablesize from_base64 from_binary from_hex from_json from_json_strict fsum gamma
    gcd gen_random_uuid generate_series generate_subscripts geomean geometric_mean get_bit get_current_time
    get_current_timestamp grade_up greatest greatest_common_divisor group_concat hamming hash hex histogram
    histogram_exact hour icu_sort_key if ilike_escape instr is_histogram_other_bin isfinite isinf isnan isodow isoyear
    jaccard jaro_similarity jaro_winkler_similarity json json_array json_array_length json_contains json_deep_merge
    json_exists json_extract json_extract_path json_extract_path_text json_extract_string json_group_array
    json_group_object json_group_structure json_insert json_keys json_merge_patch json_merge_patch_diff json_normalize
    json_object json_pretty json_quote json_remove json_replace json_set json_strip_nulls json_structure json_transform
    json_transform_strict json_type json_valid json_value julian kahan_sum kurtosis kurtosis_pop last last_day lcase lcm
    least least_common_multiple left left_grapheme len length_grapheme levenshtein lgamma like_escape list list_aggr
    list_aggregate list_any_value list_append list_apply list_approx_count_distinct list_avg list_bit_and list_bit_or
    list_bit_xor list_bool_and list_bool_or list_cat list_concat list_contains list_cosine_distance
    list_cosine_similarity list_count list_distance list_distinct list_dot_product list_element list_entropy
    list_extract list_filter list_first list_grade_up list_has list_has_all list_has_any list_histogram list_indexof
    list_inner_product list_intersect list_kurtosis list_kurtosis_pop list_last list_mad list_max list_median list_min
    list_mode list_negative_dot_product list_negative_inner_product list_pack list_position list_prepend list_product
    list_reduce list_resize list_reverse list_reverse_sort list_select list_sem list_skewness list_slice list_sort
    list_stddev_pop list_stddev_samp list_string_agg list_sum list_transform list_unique list_value list_var_pop
    list_var_samp list_where list_zip listagg log2 lpad lttb mad make_date make_time make_timestamp make_timestamp_ms
    make_timestamp_ns make_timestamptz map map_concat map_contains map_contains_entry map_contains_value map_entries
    map_extract map_extract_value map_from_entries map_keys map_values max_by md5 md5_number md5_number_lower
    md5_number_upper mean median microsecond millennium millisecond min_by minute mismatches mode month monthname
    multiply nanosecond nextafter nfc_normalize normalized_interval not_ilike_escape not_like_escape now octet_length
    ord overlay parse_dirname parse_dirpath parse_filename parse_formatted_bytes parse_path path_join pg_size_pretty
    pg_typeof position prefix printf product quantile quantile_cont quantile_disc quarter range rank_dense reduce
    regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace
    regexp_split_to_array regexp_split_to_table regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
    regr_sxx regr_sxy regr_syy repeat replace_type reservoir_quantile reverse right right_grapheme round_even
    roundbankers row row_to_json rpad second sem set_bit sha1 sha256 signbit skewness split split_part st_asbinary
    st_asgeojson st_astext st_aswkb st_aswkt st_crs st_geomfromgeojson st_geomfromwkb st_intersects_extent starts_with
    stddev stddev_pop stddev_samp str_split str_split_regex strftime string_agg string_split string_split_regex
    string_to_array strip_accents strlen strpos strptime struct_concat struct_contains struct_extract struct_extract_at
    struct_has struct_indexof struct_insert struct_keys struct_pack struct_position struct_update struct_values
    substring_grapheme subtract suffix sumkahan switch time_bucket timezone timezone_hour timezone_minute to_base
    to_base64 to_binary to_centuries to_days to_decades to_hex to_hours to_json to_microseconds to_millennia
    to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp to_weeks to_years today
    transaction_timestamp translate try_strptime typeof ucase unbin unhex unicode union_extract union_tag union_value
    url_decode url_encode uuid uuid_extract_timestamp uuid_extract_version uuidv4 uuidv7 var_pop var_samp variance
    variant_array_length variant_contains variant_exists variant_extract variant_extract_string variant_group_array
    variant_group_object variant_keys variant_normalize variant_type variant_typeof vertex_extract wavg week weekday
    weekofyear weighted_avg xor year yearweek
""")

MANUAL = Manual(
    root="https://duckdb.org/docs/stable/",
    forms=forms(
        *STANDARD_FORMS,
        "COLUMNS(pattern)",
        "DATE(date)",
        "GROUPING_ID(column, ...)",
        "IF(condition, value, value)",
        "IFNULL(value, value)",
        "PERCENTILE_CONT(fraction) WITHIN GROUP (ORDER BY column)",
        "PERCENTILE_DISC(fraction) WITHIN GROUP (ORDER BY column)",
        "TRY(value)",
        "TRY_CAST(value AS type)",
    )
    | QUANTIFIERS
    | {"unpack": "coalesce(UNPACK(COLUMNS(pattern)))"},
    pages=(
        Page("window", "sql/functions/window_functions", "window "),
        Page("aggregate", "sql/functions/aggregates", "aggregate |" + named(r"grouping\w* percentile_\w+")),
        Page("conditional", "sql/functions/overview", named("case")),
        Page("conditional", "sql/functions/utility", named("coalesce if ifnull nullif")),
        Page("conversion", "sql/expressions/cast", named("cast try_cast")),
        Page("conversion", "sql/functions/dateformat", named(r"\w*str[fp]time")),
        Page("json", "data/json/json_functions", named(r"\w*json\w*")),
        Page("pattern", "sql/functions/regular_expressions", named(r"regexp_\w+")),
        Page("list", "sql/functions/list", named(r"array\w* generate_series list\w* range unnest")),
        Page("date", "sql/functions/datepart", typed(r"\w+ DATE", "BIGINT")),
        Page("date", "sql/functions/date", r".*(?<![a-z])date"),
        Page("date", "sql/functions/interval", typed(r"\w+ \w+", "INTERVAL")),
        Page("date", "sql/functions/timestamp", r".*(?:(?<![a-z])time|localtime)"),
        Page("text", "sql/functions/text", named("chr concat split_part") + r"|\w+ \w+\(\w+ VARCHAR[,)]"),
        Page("math", "sql/functions/numeric", ON_NUMBERS),
    ),
    overview="sql/functions/overview",
)
