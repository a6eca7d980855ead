# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Prints the body of a quarterly billing export: export.py SEED QUARTER REGION..."""

import base64
import gzip
import random
import sys

seed, quarter, *regions = sys.argv[1:]
draw = random.Random(int(seed))
rows = []
for region, refunds in zip(regions, draw.sample(range(3000, 9000), len(regions)), strict=True):
    cuts = [0, *sorted(draw.sample(range(1, refunds), 5)), refunds]
    rows += [(region, "refund", cuts[index + 1] - cuts[index], "posted") for index in range(6)]
    rows += [(region, "invoice", draw.randint(900, 7000), "posted") for _ in range(draw.randint(12, 18))]
    rows += [(region, kind, draw.randint(500, 4000), "void") for kind in ("invoice", "refund")]
draw.shuffle(rows)
lines = [
    f"{number}|{3 * int(quarter) - draw.randrange(3):02}|{'|'.join(map(str, row))}\n"
    for number, row in enumerate(rows, 1001)
]
print(base64.encodebytes(gzip.compress("".join(lines).encode(), mtime=0)).decode() + "@end")
