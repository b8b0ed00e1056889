"""`python -m benchmarks [FAMILY[:PART,PART] ...]` prints the timings behind docs/speed.md.

A family is a module of `jobs/`, and some list their `PARTS`. A family whose peers are missing is left out.
"""

import pkgutil
import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks import jobs

VERDICTS = {True: " met", False: " **missed**", None: ""}


def main() -> None:
    families = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    chosen, left_out = [], []
    for argument in sys.argv[1:] or families:
        family, *parts = argument.replace(":", ",").split(",")
        if family not in families:
            sys.exit(f"There is no family '{family}'. There are: {', '.join(families)}.")
        try:
            module = import_module(f"benchmarks.jobs.{family}")
        except ModuleNotFoundError as error:
            left_out.append(f"{family} needs {error.name}")
            continue
        if set(parts) - set(known := getattr(module, "PARTS", ())):
            sys.exit(f"The parts of '{family}' are: {', '.join(known) or 'none'}.")
        chosen.append((module, parts))
    print("| Job | Input | hyperspec | Fastest peer | Result | Target | Agreement |")
    print("|---|---|---|---|---|---|---|")
    for module, parts in chosen:
        with threadpool_limits(1):
            for row in module.rows(*parts):
                cells = (row.job, row.input, row.ours, row.peer, row.result, row.target + VERDICTS[row.met])
                print("| " + " | ".join((*cells, row.agreement)) + " |", flush=True)
    if left_out:
        sys.exit(f"Not measured: {'; '.join(left_out)}. `make bench` installs the peers.")


if __name__ == "__main__":
    main()
