# `make demo` runs the main job and `make test` checks everything. Both install what they need into .venv.

PYTHON ?= python3
BIN := .venv/bin
EMULATOR := build/emulator
EXTENSION := build/extension
CXX_SOURCES := $(shell find src tests bindings/torch/csrc -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.c' -o -name '*.h')
PYTEST := $(BIN)/python -m pytest -q -n auto

.PHONY: demo test quick lint format header library emulator extension

demo: $(BIN)/python
	$(BIN)/pip install -q .
	if nvidia-smi -L >/dev/null 2>&1; then $(BIN)/pip install -q -r examples/requirements-gpu.txt; fi
	$(BIN)/python examples/invert.py

test: lint library emulator extension
	if nvidia-smi -L >/dev/null 2>&1; then $(BIN)/pip install -q -r tests/requirements-gpu.txt; fi
	cargo test --locked
	$(PYTEST)
	PYTHONPATH=$(EXTENSION) $(PYTEST) tests/python/test_autograd.py tests/python/test_operator_path.py
	$(PYTEST) --emulator

quick: .venv/installed library emulator
	$(PYTEST) -m 'not slow'
	$(PYTEST) -m 'not slow' --emulator

lint: .venv/installed
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/mypy

format: .venv/installed
	cargo fmt
	$(BIN)/ruff check -q --fix-only
	$(BIN)/ruff format -q
	$(BIN)/clang-format -i $(CXX_SOURCES)

header:
	BATCHLA_WRITE_HEADER=1 cargo test --locked --test header

library:
	cargo build --release --locked

emulator: $(EMULATOR)/libnvrtc.so

# Kept out of .venv, so that the operators are tested with it and without it.
extension: .venv/installed
	$(BIN)/pip install -q --no-build-isolation --no-deps --upgrade --target $(EXTENSION) ./bindings/torch

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: tests/requirements.txt | $(BIN)/python
	$(BIN)/pip install -q -r $<
	touch $@

EMULATOR_CXX := $(CXX) -std=c++17 -O2 -Wall -Wextra -Werror -shared -fPIC

# The driver's SONAME is the first name that batchla looks for, so loading it first puts it in charge.
$(EMULATOR)/libnvrtc.so: $(wildcard tests/emulator/*)
	rm -rf $(EMULATOR) && mkdir -p $(EMULATOR)
	$(EMULATOR_CXX) tests/emulator/driver.cpp tests/emulator/runtime.cpp -Wl,-soname,libcuda.so -ldl \
	    -o $(EMULATOR)/libcuda.so
	$(EMULATOR_CXX) tests/emulator/cusolver.cpp -o $(EMULATOR)/libcusolver.so
	$(EMULATOR_CXX) tests/emulator/nvrtc.cpp -DEMULATOR_CXX='"$(CXX)"' \
	    -DEMULATOR_SOURCES='"$(CURDIR)/tests/emulator"' -DEMULATOR_DRIVER='"$(CURDIR)/$(EMULATOR)/libcuda.so"' -o $@
