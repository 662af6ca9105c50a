"""Run the benchmarks and print one Markdown table."""

import argparse
import importlib
import pkgutil
import sys
import traceback

import benchmarks
from benchmarks.harness import HEADER, table_line


def main() -> int:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [module.name for module in modules if module.name.startswith(("speed_", "accuracy_"))]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"names, or their beginnings (default: all): {', '.join(known)}")
    wanted = parser.parse_args().names
    for prefix in wanted:
        if not any(name.startswith(prefix) for name in known):
            parser.error(f"there is no benchmark {prefix!r}; there are: {', '.join(known)}")

    print(table_line(HEADER), table_line("---" for _ in HEADER), sep="\n")
    chosen = [name for prefix in wanted or [""] for name in known if name == prefix or _begins(name, prefix, known)]
    failed = [name for name in chosen if not run(name)]
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


def _begins(name: str, prefix: str, known: list[str]) -> bool:
    return prefix not in known and name.startswith(prefix)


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
