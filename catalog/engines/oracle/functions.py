"""The functions that a query may call on Oracle, and where its manual describes them."""

from catalog.sql.manual import COMMON_FORMS, QUANTIFIERS, Manual, Page, forms

# Those that only compute, by category. A name that a server lacks would be looked for among its stored functions.
PURE_FUNCTIONS = {
    "aggregate": """
        approx_count_distinct avg corr count covar_pop covar_samp grouping grouping_id listagg max median min
        percentile_cont percentile_disc regr_intercept regr_r2 regr_slope stats_mode stddev stddev_pop stddev_samp sum
        var_pop var_samp variance
    """,
    "window": """
        cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank ratio_to_report
        row_number
    """,
    "conditional": "coalesce decode greatest least nullif nvl nvl2",
    "math": "abs acos asin atan atan2 ceil cos exp floor ln log mod power round sign sin sqrt tan trunc width_bucket",
    "text": """
        ascii chr concat initcap instr length lower lpad ltrim regexp_count regexp_instr regexp_like regexp_replace
        regexp_substr replace rpad rtrim substr translate trim upper
    """,
    "date": "add_months from_tz last_day months_between next_day numtodsinterval numtoyminterval sys_extract_utc",
    "conversion": "rawtohex to_char to_date to_number to_timestamp to_timestamp_tz to_utc_timestamp_tz",
    "json": "json_query json_serialize json_value",
}
OTHER_FUNCTIONS = """
    bfilename dump existsnode extractvalue ora_hash scn_to_timestamp sys_connect_by_path sys_context sys_dburigen
    sys_guid userenv vsize xmlagg xmlelement xmlquery xmltable
"""

MANUAL = Manual(
    root="https://docs.oracle.com/en/database/oracle/oracle-database/19/sqlrf/",
    forms=forms(*(form for form in COMMON_FORMS if form != "CURRENT_TIME"), "EXTRACT(field FROM date)", "SYSDATE")
    | QUANTIFIERS,
    pages=(
        Page("aggregate", "Aggregate-Functions.html", "aggregate "),
        Page("window", "Analytic-Functions.html", "window "),
        *(
            Page(category, "Single-Row-Functions.html", f"{category} ")
            for category in ("conditional", "math", "text", "date", "conversion", "json")
        ),
    ),
    overview="Functions.html",
)
