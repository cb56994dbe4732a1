"""A small TPC-H database in DuckDB."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SCALE = "0.01"
MONEY = "DECIMAL(15, 2)"
TABLES = {
    "region": "r_regionkey INTEGER PRIMARY KEY, r_name TEXT, r_comment TEXT",
    "nation": "n_nationkey INTEGER PRIMARY KEY, n_name TEXT, n_regionkey INTEGER, n_comment TEXT",
    "supplier": f"""s_suppkey INTEGER PRIMARY KEY, s_name TEXT, s_address TEXT, s_nationkey INTEGER, s_phone TEXT,
        s_acctbal {MONEY}, s_comment TEXT""",
    "customer": f"""c_custkey INTEGER PRIMARY KEY, c_name TEXT, c_address TEXT, c_nationkey INTEGER, c_phone TEXT,
        c_acctbal {MONEY}, c_mktsegment TEXT, c_comment TEXT""",
    "part": f"""p_partkey INTEGER PRIMARY KEY, p_name TEXT, p_mfgr TEXT, p_brand TEXT, p_type TEXT, p_size INTEGER,
        p_container TEXT, p_retailprice {MONEY}, p_comment TEXT""",
    "partsupp": f"""ps_partkey INTEGER, ps_suppkey INTEGER, ps_availqty INTEGER, ps_supplycost {MONEY},
        ps_comment TEXT, PRIMARY KEY (ps_partkey, ps_suppkey)""",
    "orders": f"""o_orderkey INTEGER PRIMARY KEY, o_custkey INTEGER, o_orderstatus TEXT, o_totalprice {MONEY},
        o_orderdate DATE, o_orderpriority TEXT, o_clerk TEXT, o_shippriority INTEGER, o_comment TEXT""",
    "lineitem": f"""l_orderkey INTEGER, l_partkey INTEGER, l_suppkey INTEGER, l_linenumber INTEGER, l_quantity INTEGER,
        l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, l_returnflag TEXT, l_linestatus TEXT,
        l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct TEXT, l_shipmode TEXT, l_comment TEXT,
        PRIMARY KEY (l_orderkey, l_linenumber)""",
}


def generate(path: Path) -> None:
    """Make the database unless it is there. It appears whole or not at all."""
    if path.exists():
        return
    import duckdb  # 40 MB, which a later start may never need

    # The environment need not be activated, so its programs may not be on PATH.
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    program = shutil.which("tpchgen-cli", path=folders) or "tpchgen-cli"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        subprocess.run([program, "csv", "--quiet", "--scale-factor", SCALE, "--output-dir", scratch], check=True)
        draft = Path(scratch, path.name)
        with duckdb.connect(draft) as database:
            for table, columns in TABLES.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                rows = str(Path(scratch, f"{table}.csv"))
                database.execute(f"INSERT INTO {table} FROM read_csv(?, header = true, all_varchar = true)", [rows])
        draft.replace(path)
