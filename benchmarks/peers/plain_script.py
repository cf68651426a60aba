"""python plain_script.py IN.csv OUT.jsonl: what one would write instead of a flow."""

import csv
import json
import sys
from pathlib import Path

with Path(sys.argv[1]).open(newline="") as source, Path(sys.argv[2]).open("w") as target:
    for row in csv.DictReader(source):
        if row["status"] == "paid":
            total = int(row["qty"]) * float(row["price"])
            target.write(
                json.dumps({"id": int(row["id"]), "customer": row["customer"], "total": total}) + "\n"
            )
