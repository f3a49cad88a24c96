PYTHON ?= python3
# A sourced ROS must not leak into .venv, which has its own.
IN_VENV := env -u PYTHONPATH -u AMENT_PREFIX_PATH -u LD_LIBRARY_PATH -u ROS_DISTRO .venv/bin
PIP := $(IN_VENV)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint setup

demo: .venv/.running
	$(IN_VENV)/crosswalk demo

test: setup
	$(IN_VENV)/python -m pytest

lint: setup
	$(IN_VENV)/ruff check .
	$(IN_VENV)/ruff format --check .
	$(IN_VENV)/mypy
	$(IN_VENV)/lint-imports --no-cache

setup: .venv/.complete

# The demo needs neither torch nor the test tools, so it does not wait for them.
.venv/.running: setup.py constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	$(PIP) --editable '.[ros]'
	$(IN_VENV)/python scripts/build_tf2_msgs.py
	touch $@

.venv/.complete: .venv/.running
	$(PIP) --editable '.[ros,torch,cluster,view,dev]'
	touch $@
