# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Time a list of calls in a new process: probe.py FOLDER MODULE, with marshalled input and output."""

import gc
import importlib
import marshal
import os
import sys
from time import process_time


def main():
    inputs, order = marshal.loads(sys.stdin.buffer.read())
    # Whatever the kernel prints goes to standard error.
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path.insert(0, sys.argv[1])
    function = importlib.import_module(sys.argv[2]).tone_power
    gc.disable()
    calls = []
    for name in order:
        start = process_time()
        result = list(function(*inputs[name]))
        calls.append((process_time() - start, [float(power) for power in result]))
    with out:
        out.write(marshal.dumps(calls))


if __name__ == "__main__":
    main()
