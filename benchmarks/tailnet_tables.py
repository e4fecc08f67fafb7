"""Tables 1 and 2 of the TailNet paper for any log of sessions, as Markdown.

    python benchmarks/tailnet_tables.py --data LOG [--test LOG] --out FOLDER

It is one `tfrec compare`, which takes any other option given here. Run it again to go on after an
interruption.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import HERE

ALIKE = ":loss=sampled:half_life=0.15"
"""The paper's networks get the baselines' loss and recency weights. Their rows say `sampled`."""
BASELINES = "pop s-pop item-knn fpmc bpr-mf gru4rec narm stamp repeatnet sr-gnn"
TABLES = {
    "Table 1": [
        *BASELINES.split(),
        *(name + ALIKE for name in ("tailnet-no-pm", "tailnet-proportion", "tailnet-paper")),
        "tailnet",
    ],
    "Table 2": ["stamp", "stamp:preference=true", "sr-gnn", "sr-gnn:preference=true"],
}
COLUMNS = {
    "recall@20": "Recall",
    "mrr@20": "MRR",
    "coverage@20": "Coverage",
    "tail_coverage@20": "Tail coverage",
    "tail@20": "Tail",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    options, others = parser.parse_known_args()
    models = ",".join(dict.fromkeys(name for table in TABLES.values() for name in table))
    arguments = ["--models", models, "--out", options.out, "--resume", *others]
    if status := subprocess.call([sys.executable, HERE.parent / "tools/compare.py", *arguments]):
        sys.exit(status)

    comparison = json.loads((options.out / "comparison.json").read_bytes())
    by_name = {model["name"]: model for model in comparison["models"]}
    for title, names in TABLES.items():
        print(f"\n{title}, at 20, in percent; ± is half of a 95% interval\n")
        print(f"| Model | {' | '.join(COLUMNS.values())} |\n|{' --- |' * (1 + len(COLUMNS))}")
        print("\n".join(row(by_name[name]) for name in names))


def row(model: dict[str, Any]) -> str:
    cells = {name: f"{100 * model['test'][name]:.2f}" for name in COLUMNS}
    low, high = model["intervals"]["recall@20"]
    cells["recall@20"] += f" ± {50 * (high - low):.1f}"
    label = f"`{model['name']}`".replace(f"{ALIKE}`", "`, sampled")
    return f"| {label} | {' | '.join(cells.values())} |"


if __name__ == "__main__":
    main()
