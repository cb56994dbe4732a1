"""The functions that a query may call on PostgreSQL, and where its manual describes them."""

from catalog.sql.dialect import FUNCTIONS, words
from catalog.sql.manual import ON_NUMBERS, QUANTIFIERS, STANDARD_FORMS, Manual, Page, forms, named, typed

SYNTAX = words("array current_time current_timestamp greatest grouping least localtime localtimestamp row some")
# In PostgreSQL 14. Left out: whatever looks a name up in the catalog, or runs a query given as text (ts_stat).
OWN_FUNCTIONS = words("""
    acosd asind atan2d atand cbrt cosd cot cotd div factorial gcd lcm min_scale scale sind tand trim_scale width_bucket

    ascii bit_count bit_length btrim char_length character_length chr concat concat_ws convert convert_from convert_to
    decode encode get_bit get_byte initcap left lpad md5 normalize octet_length overlay parse_ident position
    quote_ident quote_literal quote_nullable regexp_match regexp_matches regexp_replace regexp_split_to_array
    regexp_split_to_table repeat reverse right rpad set_bit set_byte sha224 sha256 sha384 sha512 split_part starts_with
    string_to_array string_to_table strpos to_ascii to_char to_hex to_number translate unistr

    age clock_timestamp date date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval
    make_date make_interval make_time make_timestamp make_timestamptz now statement_timestamp timeofday timezone
    to_date to_timestamp transaction_timestamp

    array_agg bit_and bit_or bit_xor bool_and bool_or corr covar_pop covar_samp every mode percentile_cont
    percentile_disc range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
    regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg var_pop var_samp variance

    array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position array_positions
    array_prepend array_remove array_replace array_to_string array_upper cardinality generate_series
    generate_subscripts trim_array unnest

    array_to_json json_agg json_array_elements json_array_elements_text json_array_length json_build_array
    json_build_object json_each json_each_text json_extract_path json_extract_path_text json_object json_object_agg
    json_object_keys json_strip_nulls json_to_record json_to_recordset json_typeof jsonb_agg jsonb_array_elements
    jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
    jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object
    jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_exists_tz jsonb_path_match jsonb_path_match_tz
    jsonb_path_query jsonb_path_query_array jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz
    jsonb_path_query_tz jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls jsonb_to_record jsonb_to_recordset
    jsonb_typeof row_to_json to_json to_jsonb

    datemultirange daterange int4multirange int4range int8multirange int8range isempty lower_inc lower_inf multirange
    nummultirange numrange range_merge tsmultirange tsrange tstzmultirange tstzrange upper_inc upper_inf

    array_to_tsvector json_to_tsvector jsonb_to_tsvector numnode phraseto_tsquery plainto_tsquery querytree setweight
    strip to_tsquery to_tsvector ts_delete ts_filter ts_headline ts_rank ts_rank_cd tsquery_phrase tsvector_to_array
    websearch_to_tsquery

    abbrev broadcast family host hostmask inet_merge inet_same_family masklen netmask network set_masklen
    area bound_box box center circle diagonal diameter height isclosed isopen line lseg npoints path pclose point
    polygon popen radius slope width
    xml_is_well_formed xmlagg xmlcomment xpath xpath_exists

    bool float4 float8 int2 int4 int8 text timestamptz
    gen_random_uuid hashtext num_nonnulls num_nulls pg_size_bytes pg_size_pretty pg_typeof
""")
RECENT_FUNCTIONS = words("""
    any_value array_reverse array_sample array_shuffle array_sort casefold crc32 crc32c date_add date_subtract erf erfc
    gamma json_agg_strict jsonb_agg_strict lgamma random_normal regexp_count regexp_instr regexp_like regexp_substr
    to_bin to_oct uuid_extract_timestamp uuid_extract_version uuidv4 uuidv7
""")
ALL_FUNCTIONS = FUNCTIONS | SYNTAX | OWN_FUNCTIONS | RECENT_FUNCTIONS

MANUAL = Manual(
    root="https://www.postgresql.org/docs/current/",
    forms=forms(*STANDARD_FORMS, "GREATEST(value, ...)", "LEAST(value, ...)", "ROW(value, ...)") | QUANTIFIERS,
    pages=(
        Page("window", "functions-window.html", "window "),
        Page("aggregate", "functions-aggregate.html", f"aggregate |{named('grouping')}"),
        Page("conditional", "functions-conditional.html", named("case coalesce greatest least nullif")),
        Page("conversion", "sql-expressions.html#SQL-SYNTAX-TYPE-CASTS", named(r"cast bool float\d int\d text")),
        Page("conversion", "functions-formatting.html", named("to_char to_date to_number to_timestamp")),
        Page("subquery", "functions-subquery.html", named("all any exists some")),
        Page("json", "functions-json.html", named(r"\w*json\w*")),
        Page("other", "functions.html", named(r"generate_\w+ hashtext pg_\w+ point \w*range slope ts_\w+ \w*xml\w*")),
        Page("pattern", "functions-matching.html", named(r"regexp_\w+")),
        Page("date", "functions-datetime.html", r".*(?:(?<![a-z])(?:date|time)|interval|localtime)"),
        Page("text", "functions-string.html", named("chr concat concat_ws to_hex trim")),
        Page("text", "functions-string.html", typed(r"text\b.*", r"(?:SETOF )?text(?:\[\])?|integer|boolean")),
        Page("math", "functions-math.html", ON_NUMBERS),
        Page("list", "functions-array.html", ".*array"),
    ),
    overview="functions.html",
)
