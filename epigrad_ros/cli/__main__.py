"""`python -m epigrad_ros.cli` is the `epigrad` command."""

from epigrad_ros.cli import main

main(prog_name="epigrad")
