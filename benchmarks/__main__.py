"""Run the benchmarks and print one Markdown table."""

import argparse
import importlib
import pkgutil
import sys
import traceback

import benchmarks
from benchmarks.harness import HEADER, table_line

DEFAULT_KINDS = ("speed", "accuracy")
KINDS = (*DEFAULT_KINDS, "stress")


def main() -> int:
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    choices = {kind: [name for name in modules if name.startswith(f"{kind}_")] for kind in KINDS}
    choices |= {name: [name] for kind in KINDS for name in choices[kind]}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(choices)} (default: {' '.join(DEFAULT_KINDS)})")
    wanted = parser.parse_args().names or DEFAULT_KINDS
    if unknown := [name for name in wanted if name not in choices]:
        parser.error(f"there is no benchmark {unknown[0]!r}; there are: {', '.join(choices)}")

    print(table_line(HEADER), table_line("---" for _ in HEADER), sep="\n", flush=True)
    failed = [name for choice in wanted for name in choices[choice] if not run(name)]
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


def run(name: str) -> bool:
    """Print one benchmark's rows as they come. Its failure does not cost the rows of the others."""
    try:
        for row in importlib.import_module(f"benchmarks.{name}").rows():
            print(table_line(row.cells()), flush=True)
    except Exception:
        traceback.print_exc()
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
