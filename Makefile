# `make demo` runs the main job and `make test` checks everything. Both install what they need into .venv.

PYTHON ?= python3
PREFIX ?= /usr/local
BIN := .venv/bin
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := libbatchla.so.$(firstword $(subst ., ,$(VERSION)))
EMULATOR := build/emulator
EXTENSION := build/extension
CXX_SOURCES := $(shell find src tests examples bindings/torch/csrc -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.c' -o -name '*.h') $(filter-out include/batchla.h,$(wildcard include/*))
# The native module keeps to the stable ABI, so its build needs no interpreter.
export PYO3_NO_PYTHON := 1
PYTEST := $(BIN)/python -m pytest -q -n auto

.PHONY: demo install wheel reference test suites unit quick shipping fuzz sweep sanitize test-nvrtc lint format header abi-baseline library native emulator extension tools

demo: $(BIN)/python
	$(BIN)/pip install -q .
	if nvidia-smi -L >/dev/null 2>&1; then $(BIN)/pip install -q -r examples/requirements-gpu.txt; fi
	$(BIN)/python examples/invert.py

ROOT = $(DESTDIR)$(PREFIX)
install: library $(RELEASE)/static/libbatchla.a
	install -D -m 644 -t "$(ROOT)/include" include/*
	install -D -m 644 -t "$(ROOT)/lib" $(RELEASE)/static/libbatchla.a
	install -D -m 644 -t "$(ROOT)/lib/cmake/batchla" cmake/*.cmake
	install -D -m 644 -t "$(ROOT)/share/doc/batchla" LICENSE-*
	sed 's/@VERSION@/$(VERSION)/' cmake/batchla.pc.in | install -D -m 644 /dev/stdin "$(ROOT)/lib/pkgconfig/batchla.pc"
	install $(RELEASE)/libbatchla.so "$(ROOT)/lib/libbatchla.so.$(VERSION)"
	ln -sf libbatchla.so.$(VERSION) "$(ROOT)/lib/$(SONAME)"
	ln -sf $(SONAME) "$(ROOT)/lib/libbatchla.so"

# Zig links to an old glibc, whatever this machine has.
wheel: $(BIN)/python
	$(BIN)/pip install -q -r bindings/python/requirements-wheel.txt
	rm -rf build/wheel
	PATH="$(CURDIR)/$(BIN):$$PATH" BATCHLA_GLIBC=2.17 $(BIN)/python -m build --wheel --no-isolation --outdir build/wheel
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --plat manylinux_2_17_$$(uname -m) --wheel-dir dist build/wheel/*.whl

reference: .venv/installed library native tools
	mkdir -p build && doxygen docs/reference/Doxyfile
	PYTHONPATH=bindings/python BATCHLA_LIBRARY=$(abspath $(RELEASE))/libbatchla.so \
	    $(BIN)/sphinx-build -q -E -W docs/reference build/reference

# Two steps at a time, since most leave a core idle for a while. Tests that need the GPU to themselves come last.
test:
	$(MAKE) -j2 -Oline lint suites shipping fuzz unit reference
	$(PYTEST) -m 'gpu and exclusive' -n 0

suites: .venv/installed library native emulator extension
	$(PYTEST) -m 'not (gpu and exclusive)'
	PYTHONPATH=$(EXTENSION) $(PYTEST) $(addprefix tests/python/test_,autograd.py operator_path.py bare_operators.py graphs.py)
	$(PYTEST) --emulator

unit:
	cargo test --locked

quick: .venv/installed library native emulator
	$(PYTEST) -m 'not slow and not exclusive'
	$(PYTEST) -m 'not slow' --emulator

shipping: .venv/installed library native tools
	$(BIN)/python -m pytest -q tests/shipping

fuzz:
	fuzz/run

sweep: .venv/installed library native emulator
	$(PYTEST) --sweep
	$(PYTEST) --sweep --emulator

sanitize: .venv/installed library native
	tests/reliability/sanitize.sh

test-nvrtc: .venv/installed library native
	$(BIN)/python tests/reliability/under_nvrtc.py $(NVRTC)

lint: .venv/installed
	cargo fmt --check --all
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/mypy
	$(BIN)/mypy examples/extension/setup.py

format: .venv/installed
	cargo fmt --all
	cargo fmt --manifest-path fuzz/Cargo.toml
	$(BIN)/ruff check -q --fix-only
	$(BIN)/ruff format -q
	$(BIN)/clang-format -i $(CXX_SOURCES)

header:
	BATCHLA_WRITE_HEADER=1 cargo test --locked --test header

abi-baseline: .venv/installed library native tools
	BATCHLA_WRITE_BASELINE=1 $(BIN)/python -m pytest -q tests/shipping/test_abi.py -k only_grown

# The link lets a program that was linked here find the library by its SONAME.
library:
	cargo build --release --locked
	ln -sf libbatchla.so $(RELEASE)/$(SONAME)

# The tests import the package from the checkout, so its native module goes there.
native:
	cargo build --release --locked -p batchla-native
	install $(RELEASE)/libbatchla_native.so bindings/python/batchla/_native.abi3.so

# cargo's archive exports all of Rust's runtime, which would clash with another Rust library's.
$(RELEASE)/static/libbatchla.a: library
	mkdir -p $(@D) && rm -f $@
	$(LD) -r --gc-sections --force-group-allocation -o $(@D)/batchla.o \
	    $$(nm -D --defined-only $(RELEASE)/libbatchla.so | sed 's/.* /-u /') $(RELEASE)/libbatchla.a
	objcopy --wildcard --keep-global-symbol='batchla_*' --strip-unneeded -R .llvmbc -R .llvmcmd $(@D)/batchla.o
	$(AR) rcs $@ $(@D)/batchla.o

emulator: $(EMULATOR)/libnvrtc.so

# Kept out of .venv, so that the operators are tested with it and without it.
extension: .venv/installed
	$(BIN)/pip install -q --no-build-isolation --no-deps --upgrade --target $(EXTENSION) ./bindings/torch

tools:
	@{ command -v abidiff && command -v pkg-config && command -v gfortran && command -v doxygen; } >/dev/null \
	    || { apt-get update -qq && apt-get install -qq --no-install-recommends abigail-tools pkg-config gfortran doxygen; } \
	    || { echo "The tests need abidiff (from abigail-tools or libabigail), pkg-config, gfortran and doxygen"; exit 1; }

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: tests/requirements.txt tests/requirements-gpu.txt | $(BIN)/python
	$(BIN)/pip install -q -r $<
	if nvidia-smi -L >/dev/null 2>&1; then $(BIN)/pip install -q -r tests/requirements-gpu.txt; fi
	touch $@

EMULATOR_CXX := $(CXX) -std=c++17 -O2 -Wall -Wextra -Werror -shared -fPIC

# The driver has the real one's SONAME, so loading it first puts it in charge.
$(EMULATOR)/libnvrtc.so: $(wildcard tests/emulator/*)
	rm -rf $(EMULATOR) && mkdir -p $(EMULATOR)
	$(EMULATOR_CXX) tests/emulator/driver.cpp tests/emulator/runtime.cpp -Wl,-soname,libcuda.so.1 -ldl \
	    -o $(EMULATOR)/libcuda.so.1
	$(EMULATOR_CXX) tests/emulator/cusolver.cpp $(EMULATOR)/libcuda.so.1 -o $(EMULATOR)/libcusolver.so
	$(EMULATOR_CXX) tests/emulator/cublas.cpp $(EMULATOR)/libcuda.so.1 -o $(EMULATOR)/libcublas.so
	$(EMULATOR_CXX) tests/emulator/nvrtc.cpp -DEMULATOR_CXX='"$(CXX)"' \
	    -DEMULATOR_SOURCES='"$(CURDIR)/tests/emulator"' -DEMULATOR_DRIVER='"$(CURDIR)/$(EMULATOR)/libcuda.so.1"' -o $@
