# The everyday commands. CMake does the building; CMAKE_FLAGS is passed on to it.
#
#   make            build/ingot, build/libingot.so, and all else that `cmake --install build` needs
#   make demo       classifies a digit with the example model
#   make test       the C and Python tests
#   make sanitize   the same under AddressSanitizer and UBSan
#   make fuzz       each fuzz target for FUZZ_SECONDS, from files that the tests make
#   make races      the tests of threads under ThreadSanitizer
#   make emulated   the AVX-512 and NEON builds, tested on a processor with AVX2
#   make oclgrind   the GPU kernels in a simulator that finds races and stray accesses
#   make clang      a build with Clang, checked on the example model
#   make lint       clang-format, the include rules, ruff, mypy and clang-tidy
#   make format     rewrites the sources as lint wants them
#
# All but the first install what is missing, on Debian and Ubuntu.

BUILD ?= build
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 10
FUZZ_TARGETS ?= onnx npy pb exif image
VENV := $(abspath $(BUILD))/venv
DIGITS := examples/digits
C_FILES = $(shell find include src python tests examples bench scripts -name '*.[ch]')
# Those programs include headers that only their tests make.
TIDY_FILES = $(filter-out tests/export/programs/%,$(filter %.c,$(C_FILES)))

# $(call configure,FOLDER,FLAGS). CMake reads the generator only when it creates the folder.
configure = CMAKE_GENERATOR="$$(command -v ninja >/dev/null && echo Ninja || echo Unix Makefiles)" \
            cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_FLAGS)
compile = cmake --build $(1) --parallel $(JOBS)
run_ctest = cd $(1) && ctest --parallel $(JOBS) --output-on-failure
# One kernel cache for both runs of pytest: under the sanitizers' preloaded runtime, the C compiler is slow.
WITH_CACHE = INGOT_CACHE_DIR=$(abspath $(BUILD))/kernel-cache
# A file's tests stay in one process, because they share models that are slow to make.
IN_PARALLEL = --numprocesses $(JOBS) --dist loadfile --max-worker-restart 0
WITH_TESTS = -DINGOT_TESTS=ON -DPython_EXECUTABLE=$(VENV)/bin/python
# The packaging tests build copies of the tree. With paths made relative, ccache has their objects already.
export CCACHE_BASEDIR := $(CURDIR)
WITH_CCACHE = -DCMAKE_C_COMPILER_LAUNCHER=ccache
WITH_SANITIZERS = -DCMAKE_C_COMPILER=gcc -DINGOT_SANITIZE=address,undefined
WITH_LIBFUZZER = -DCMAKE_C_COMPILER=clang -DINGOT_SANITIZE=fuzzer-no-link,address,undefined
PYTEST = $(WITH_CACHE) PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/bin/python -m pytest $(IN_PARALLEL) \
         -p fuzz_seeds --seeds=$(BUILD)/seeds

.PHONY: all demo test sanitize fuzz races emulated oclgrind clang lint format clean venv test-build
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	@scripts/require --no-install build$(if $(findstring INGOT_IMAGE=OFF,$(CMAKE_FLAGS)),-without-images)
	@$(call configure,$(BUILD),-DINGOT_TESTS=OFF)
	@$(call compile,$(BUILD)) --target installable

demo:
	@scripts/require build
	@$(MAKE) all
	@printf '\nWhich digit is this?\n\n'
	@cat $(DIGITS)/seven.txt
	@echo
	$(BUILD)/ingot run $(DIGITS)/digits.onnx $(DIGITS)/seven.png --crop none --mean 0 --std 1 --top 3

venv:
	@scripts/require build test
	@scripts/make-venv $(VENV)

test-build: venv
	@$(call configure,$(BUILD),$(WITH_TESTS) $(WITH_CCACHE))
	@$(call compile,$(BUILD))

# ONNX Runtime's headers, without which the tests of its C API skip.
$(BUILD)/onnxruntime:
	-micromamba create --quiet --yes --no-deps --prefix $(abspath $@) --channel conda-forge onnxruntime-cpp

test: test-build $(BUILD)/onnxruntime
	$(call run_ctest,$(BUILD))
	$(PYTEST) $(PYTEST_FLAGS)

sanitize: venv
	@$(call configure,$(BUILD)/sanitize,$(WITH_TESTS) $(WITH_SANITIZERS))
	@$(call compile,$(BUILD)/sanitize)
	$(call run_ctest,$(BUILD)/sanitize)
	$(WITH_CACHE) scripts/pytest-sanitized $(VENV)/bin/python $(BUILD)/sanitize $(IN_PARALLEL) $(PYTEST_FLAGS)

# `make test` leaves seeds. Otherwise these tests make them.
$(BUILD)/seeds/exif:
	@$(MAKE) test-build
	$(PYTEST) -q tests/compiler/onnx tests/io tests/image/test_files.py -k 'not compiled'

fuzz: venv $(BUILD)/seeds/exif
	@scripts/require clang fuzz
	@$(call configure,$(BUILD)/fuzz,$(WITH_TESTS) $(WITH_LIBFUZZER))
	@$(call compile,$(BUILD)/fuzz) --target fuzzers
	echo $(FUZZ_TARGETS) | xargs -n 1 -P $(JOBS) tests/fuzz/run $(BUILD)/fuzz $(BUILD)/seeds $(FUZZ_SECONDS)

races: venv
	@$(call configure,$(BUILD)/races,$(WITH_TESTS) -DCMAKE_C_COMPILER=gcc -DINGOT_SANITIZE=thread)
	JOBS=$(JOBS) tests/concurrency/run-races $(BUILD)/races $(VENV)/bin/python

emulated:
	@scripts/require build emulate
	JOBS=$(JOBS) tests/emulated/run avx512 $(BUILD)/avx512 $(CMAKE_FLAGS)
	JOBS=$(JOBS) tests/emulated/run neon $(BUILD)/neon $(CMAKE_FLAGS)

oclgrind: test-build
	@scripts/require oclgrind
	tests/gpu/run-oclgrind $(BUILD)

clang: venv
	@scripts/require clang
	@$(call configure,$(BUILD)/clang,$(WITH_TESTS) -DINGOT_TESTS=OFF -DCMAKE_C_COMPILER=clang)
	@$(call compile,$(BUILD)/clang)
	INGOT_CC=clang $(BUILD)/clang/ingot check $(DIGITS)/digits.onnx $(DIGITS)/seven.npy
	PYTHONPATH=$(abspath $(BUILD))/clang/python $(VENV)/bin/python -m pytest -q \
	    tests/examples/test_examples.py tests/packaging/test_cmake_install.py

lint: test-build
	@scripts/require lint
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/python scripts/check_includes.py
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	@echo clang-tidy; $(VENV)/bin/python scripts/tidy.py --jobs $(JOBS) $(BUILD) $(TIDY_FILES)

format: venv
	@scripts/require lint
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)
