"""Records net benefit in dcurves.json, by the Python edition of dcurves (pip install dcurves)."""

import json
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from dcurves import dca

here = Path(__file__).parent
data = json.loads((here / "r.json").read_text())["data"]
thresholds = [step / 20 for step in range(1, 20)]
frame = pd.DataFrame({name: data[name] for name in ("y", "old", "new")})
curves = dca(data=frame, outcome="y", modelnames=["old", "new"], thresholds=thresholds)
answers = {name: rows["net_benefit"].tolist() for name, rows in curves.groupby("model")}
record = {"version": version("dcurves"), "thresholds": thresholds, **answers}
(here / "dcurves.json").write_text(json.dumps(record) + "\n")
