# Every target first sets up what it needs in a virtual environment. See docs/install.md.
PYTHON ?= $(or $(shell command -v python$(file < .python-version)),python3)
VENV ?= .venv
ARGS ?=

BIN := $(VENV)/bin
BUILD_FILES := pyproject.toml setup.py CMakeLists.txt package.xml \
	$(wildcard action/* cmake/* cmake/*/* msg/* srv/* launch/* config/* sim/*/* scripts/*)
SOURCES := $(shell find epigrad_ros -name '*.py')

# A sourced ROS installation must not be mixed with the ROS wheels.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH PYTHONPATH LD_LIBRARY_PATH RMW_IMPLEMENTATION _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: demo install test lint bench stress clean

demo: install
	$(BIN)/epigrad demo $(ARGS)

install: $(VENV)/.compiled

# Tests that run nodes in real time have the machine to themselves. The others share its cores.
REAL_TIME := test/ros test/test_launch.py test/cli/test_demo.py
test: install $(VENV)/.extra-test
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile $(REAL_TIME:%=--ignore=%)
	$(BIN)/python -m pytest $(REAL_TIME)
endif

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check . scripts/*
	$(BIN)/ruff format --check . scripts/*
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The peers EAIK, OMPL and pytracik have no wheels beyond this Python, so the benchmarks have their own environment.
BENCH_PYTHON ?= PYENV_VERSION=3.13 python3.13
bench:
	$(MAKE) VENV=$(VENV)-bench PYTHON='$(BENCH_PYTHON)' install $(VENV)-bench/.extra-bench
	$(VENV)-bench/bin/python -m benchmarks $(ARGS)

stress: install $(VENV)/.extra-test
	$(BIN)/python -m benchmarks $(or $(ARGS),stress)

clean:
	rm -rf $(VENV) $(VENV)-bench build dist *.egg-info

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/.installed: $(VENV)/.created $(BUILD_FILES)
	@echo "Installing the package and building its messages; this takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable '.[sim]'
	touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/.compiled: $(VENV)/.installed $(SOURCES)
	@echo "Compiling the kernels."
	$(BIN)/python -m compileall -q epigrad_ros
	$(BIN)/python -c 'from epigrad_ros import arm, motion; arm.compile_kernels(); motion.compile_kernels()'
	touch $@
