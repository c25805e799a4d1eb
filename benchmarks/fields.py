"""The share of an audit that tracing and scanning take, on a project like Kedro's starter.

Usage: python benchmarks/fields.py [ROWS]
"""

import os
import sys
import tempfile
import time
from collections import Counter
from functools import wraps
from pathlib import Path

os.environ["DO_NOT_TRACK"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kedro_privacy.assessment import model_assessment
from kedro_privacy.assessment.fields.survey import FieldSurvey
from starter import ROLES, starter

seconds = Counter()


def timed(owner, name, account):
    function = getattr(owner, name)

    @wraps(function)
    def wrapper(*arguments):
        start = time.process_time()
        result = function(*arguments)
        seconds[account] += time.process_time() - start
        return result

    setattr(owner, name, wrapper)


def main(rows):
    timed(FieldSurvey, "inform", "fields")
    timed(FieldSurvey, "inventory", "fields")
    timed(model_assessment, "ignored_columns", "fields")
    with tempfile.TemporaryDirectory() as folder:
        project = starter(folder, rows)
        project.run()
        project.privacy("init")
        start = time.process_time()
        result = project.privacy("audit", "--n-jobs", 1)
        whole = time.process_time() - start
        assert result.exit_code == 0, result.output
        fields = project.evidence().predicate.measured.inventory.fields
    for field in fields:
        print(f"{field.name:<26} {', '.join(field.roles) or 'unused'}")
    # `init` takes the company for the subject, which the table of true roles leaves open.
    found = {f.name: ", ".join(r for r in f.roles if r != "person's id") for f in fields}
    right = sum((roles or "unused") == ROLES.get(name) for name, roles in found.items())
    added = seconds["fields"] / (whole - seconds["fields"])
    print(f"{right} of {len(ROLES)} fields have their true role.")
    print(f"Fields took {seconds['fields']:.1f} of {whole:.1f} CPU seconds, and added {added:.0%}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 77_000)
