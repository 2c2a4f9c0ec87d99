"""The tables of docs/paper.md: python -m benchmarks.paper_tables LAB OFFICE --out DIR

Each site needs round1, round2 and round3. Methods that an earlier run into DIR finished are not trained again.
"""

import argparse
import logging
from pathlib import Path

from benchmarks.tables import markdown
from trainer.api import evaluate
from trainer.evaluate import Results, wording

# Section V-A2.
SPLITS = {
    "lab": {"rounds": ("round1", "round2"), "target": "round3", "queries": 20},
    "office": {"rounds": ("round1", "round3"), "target": "round2", "queries": 40},
}
# Tables I and II of the paper: mean, median and 80th percentile [m] with 10 support points, in the lab and the office.
PUBLISHED = {
    "ri": ((2.11, 2.18, 3.17), (2.64, 2.70, 3.32)),
    "knn": ((2.41, 2.36, 3.54), (3.64, 3.83, 4.23)),
    "transloc": ((2.31, 2.12, 3.74), (2.54, 2.65, 3.10)),
    "confi": ((2.18, 2.02, 2.97), (2.06, 1.75, 3.06)),
    "metaloc": ((1.10, 1.00, 1.56), (1.44, 1.42, 1.79)),
    "noenv": ((1.03, 0.97, 1.34), (1.29, 1.28, 1.75)),
    "nodiff": ((0.91, 0.84, 1.24), (1.23, 1.09, 2.02)),
    "envcoloc": ((0.82, 0.79, 1.09), (1.08, 0.95, 1.51)),
}


def beside_the_paper(results: Results, room: int) -> wording.Table:
    heading, *rows = wording.comparison(results, results.plan.methods, 10)
    published = [
        " / ".join(f"{value:.2f}" for value in PUBLISHED[method][room]) if method in PUBLISHED else ""
        for method in results.plan.methods
    ]
    return [[*row, last] for row, last in zip([heading, *rows], ["The paper's own room", *published], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (*SPLITS, "--out"):
        parser.add_argument(name, type=Path, **({"required": True} if name == "--out" else {}))
    parser.add_argument("--iterations", type=int, default=300)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("trainer").setLevel(logging.INFO)
    protocols = ("whole-room", "sub-region")
    options = {
        "methods": ["all"],
        "folds": 1,  # the paper tests at places that the training rounds surveyed too
        "protocols": protocols,
        "support": (1, 5, 10, 30),
        "iterations": arguments.iterations,
    }
    for room, (name, split) in enumerate(SPLITS.items()):
        results = evaluate(vars(arguments)[name], arguments.out / name, resume=True, **options, **split)
        tables = beside_the_paper(results, room), *(wording.by_support(results, each) for each in protocols)
        print(f"## {name}\n", *map(markdown, (*tables, wording.theory(results))), sep="\n")


if __name__ == "__main__":
    main()
