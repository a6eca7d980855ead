# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Writes the weekend's queue into the current folder: make_queue.py SEED"""

import itertools
import json
import random
import sys
from pathlib import Path

PROJECTS, JOBS_EACH, DATASETS_EACH = 13, 9, 3

draw = random.Random(int(sys.argv[1]))
job_names = iter(draw.sample(range(1000, 10000), PROJECTS * JOBS_EACH))
dataset_names = iter(draw.sample(range(100, 1000), PROJECTS * DATASETS_EACH))


def size():
    gpus, minutes = draw.choice((1, 2, 4)), draw.randint(20, 130)
    return {"gpus": gpus, "minutes": minutes, "value": gpus * minutes * 2 + draw.randint(60, 260)}


submits, changes, datasets, pairs = [], [], [], []
for _ in range(PROJECTS):
    jobs = [f"job-{next(job_names)}" for _ in range(JOBS_EACH)]
    data = [f"ds-{next(dataset_names)}" for _ in range(DATASETS_EACH)]
    datasets += [f"{name},{draw.randint(1, 3)}\n" for name in data]
    for index, job in enumerate(jobs):
        needs = draw.sample(jobs[:index], min(index, draw.choice((0, 0, 1, 1, 2))))
        reads = draw.sample(data, draw.choice((1, 1, 2)))
        submits.append({"op": "submit", "job": job, **size(), "needs": needs, "reads": reads})
        for _ in range(draw.choice((0, 0, 1, 2))):
            changes.append({"op": "amend", "job": job, **dict(draw.sample(list(size().items()), 2))})
        if draw.random() < 0.12:
            changes += [{"op": op, "job": job} for op in ("withdraw", "restore")[: draw.randint(1, 2)]]
    kinds = ("exclusive", "bonus", "bonus", "bonus", "overlap", "overlap")
    for kind, (one, other) in zip(kinds, draw.sample(list(itertools.combinations(jobs, 2)), len(kinds)), strict=True):
        pairs.append(f"{one},{other},{kind},{'' if kind == 'exclusive' else draw.randint(60, 400)}\n")

draw.shuffle(submits)
draw.shuffle(changes)
events = [json.dumps({"seq": seq, **event}) + "\n" for seq, event in enumerate(submits + changes, 1)]
draw.shuffle(events)
Path("queue.jsonl").write_text("".join(events))
Path("datasets.csv").write_text("dataset,tb\n" + "".join(sorted(datasets)))
Path("pairs.csv").write_text("job_a,job_b,kind,amount\n" + "".join(sorted(pairs)))
