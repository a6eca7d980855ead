# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Accepts any plan that keeps the rules and is worth as much as the best: verify.py HOURS SCRATCH"""

import json
import runpy
import sys
from pathlib import Path

hours, scratch = map(int, sys.argv[1:])
lines = Path("/task/plan.txt").read_text(encoding="utf-8-sig").splitlines()
plan = {name for line in lines for name in line.partition("#")[0].split()}
queue = runpy.run_path("/tmp/planner.py")["Queue"]()
cost = queue.measure(plan)
if cost is None or cost[0] > hours or cost[1] > scratch:
    sys.exit("The plan breaks a rule.")
best, _ = queue.best(hours, scratch)
print(json.dumps({"metrics": {"share_of_best": cost[2] / best}}))
sys.exit(cost[2] != best)
