# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Prints the best plan for the queue in /task: planner.py HOURS SCRATCH"""

import csv
import json
import sys
from pathlib import Path


def _rows(name):
    return list(csv.reader(Path("/task", name).read_text().splitlines()))[1:]


class Queue:
    def __init__(self):
        jobs = {}
        events = map(json.loads, Path("/task/queue.jsonl").read_text().splitlines())
        for event in sorted(events, key=lambda event: event["seq"]):
            job = jobs.setdefault(event["job"], {})
            job.update(event)
            if event["op"] != "amend":
                job["live"] = event["op"] != "withdraw"
        self.jobs = {name: job for name, job in jobs.items() if job["live"]}
        self.sizes = {name: int(size) for name, size in _rows("datasets.csv")}
        self.pairs = {}
        for one, other, kind, amount in _rows("pairs.csv"):
            self.pairs.setdefault(one, []).append((other, kind, int(amount or 0)))

    def measure(self, plan):
        """A plan's hours, scratch and worth, or None if it breaks a rule."""
        hours, worth, staged = 0, 0, set()
        for name in plan:
            job = self.jobs.get(name)
            if job is None or not plan.issuperset(job["needs"]):
                return None
            hours += -(-job["gpus"] * job["minutes"] // 60)
            worth += job["value"]
            staged.update(job["reads"])
            for other, kind, amount in self.pairs.get(name, ()):
                if other in plan:
                    if kind == "exclusive":
                        return None
                    worth += amount if kind == "bonus" else -amount
        return hours, sum(self.sizes[name] for name in staged), worth

    def groups(self):
        """Sets of jobs that share nothing with one another but the two budgets."""
        groups = []
        for name, job in self.jobs.items():
            linked = {name, *job["needs"], *job["reads"], *(pair[0] for pair in self.pairs.get(name, ()))}
            touching = [group for group in groups if group & linked]
            groups = [group for group in groups if not group & linked] + [linked.union(*touching)]
        return [sorted(group & self.jobs.keys()) for group in groups]

    def best(self, hours, scratch):
        plans = {(0, 0): (0, ())}
        for group in self.groups():
            subsets = [frozenset()]
            for name in group:
                subsets += [subset | {name} for subset in subsets]
            options = {}
            for subset in subsets:
                if (cost := self.measure(subset)) and cost[2] > options.get(cost[:2], (-1,))[0]:
                    options[cost[:2]] = (cost[2], tuple(subset))
            options, grown = _undominated(options), {}
            for (used, staged), (worth, plan) in plans.items():
                for (more, extra), (gain, subset) in options.items():
                    key = (used + more, staged + extra)
                    if key[0] <= hours and key[1] <= scratch and worth + gain > grown.get(key, (-1,))[0]:
                        grown[key] = (worth + gain, plan + subset)
            plans = _undominated(grown)
        return max(plans.values())


def _undominated(plans):
    kept, best = {}, [-1] * (max(staged for _, staged in plans) + 1)
    for (used, staged), entry in sorted(plans.items()):
        if entry[0] > max(best[: staged + 1]):
            kept[used, staged], best[staged] = entry, entry[0]
    return kept


if __name__ == "__main__":
    worth, plan = Queue().best(*map(int, sys.argv[1:]))
    print(f"# worth {worth}", *sorted(plan), sep="\n")
