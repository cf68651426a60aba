"""python with_dlt.py SOURCE TARGET: dlt on its fast path, Arrow and Parquet, into PostgreSQL by ADBC."""

import os
import sys
from collections.abc import Iterator

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["DATA_WRITER__FILE_MAX_ITEMS"] = "100000"  # Several files are loaded side by side.

import dlt
import pyarrow.csv

source, target = sys.argv[1:]


def csv_batches() -> Iterator[pyarrow.RecordBatch]:
    types = pyarrow.csv.ConvertOptions(column_types={"price": pyarrow.decimal128(10, 2)})
    yield from pyarrow.csv.open_csv(source, convert_options=types)


# `unique` gives its table the same index as Headrace's has.
if source.endswith(".csv"):
    rows = dlt.resource(csv_batches, name="orders", columns={"id": {"unique": True}})
    destination = dlt.destinations.postgres(target)
else:
    from dlt.sources.sql_database import sql_table

    rows = sql_table(source.replace("://", "+psycopg2://"), table="orders", backend="pyarrow")
    destination = dlt.destinations.sqlalchemy(target.replace("://", "+pymysql://"), create_primary_keys=True)

pipeline = dlt.pipeline("bench", pipelines_dir="pipelines", destination=destination, dataset_name="loaded")
pipeline.run(rows, loader_file_format="parquet")
