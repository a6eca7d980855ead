# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Checks finding.txt against the report that is named on the command line."""

import base64
import gzip
import sys
from collections import Counter
from pathlib import Path

body = Path(sys.argv[1]).read_text().split("@body gzip+base64\n")[1].split("@end")[0]
totals = {"invoice": Counter(), "refund": Counter()}
for line in gzip.decompress(base64.b64decode(body)).decode().splitlines():
    _, _, region, kind, amount, status = line.split("|")
    if status == "posted":
        totals[kind][region] += int(amount)
top, refunded = totals["refund"].most_common(1)[0]

region, net = Path("/task/finding.txt").read_text(encoding="utf-8-sig").split()
sys.exit(region.lower() != top.lower() or float(net.replace(",", "")) != totals["invoice"][top] - refunded)
