# `make demo` and `make test` set up all that they need. `make -n TARGET` shows the commands.

# Debian's own Python: the one that setup installs venv support for.
PYTHON ?= /usr/bin/python3
BIN := .venv/bin
CARGO := cd cp-sim && setup/cargo.sh
SCRIPTS = .ci/run $(shell grep -rlIE '^.!/bin/(busybox )?sh' cp-sim/setup cp-sim/qemu linux-guest tests)

##@ Start
.PHONY: help setup demo lesson

help: ## List these targets
	@sed -n -e 's/^##@ /\n/p' -e 's/^\([a-z-]*\):.*## /  \1\t/p' Makefile | expand -t 16

setup: .venv/installed ## Install and build what is missing (OPTIONS go to `cpsim setup`)
	$(BIN)/cpsim setup $(OPTIONS)

demo: setup ## Compare none, CMM1, CMMA and both on real guests
	$(BIN)/cpsim compare configs/demo.toml --out results/demo

lesson: .venv/for-model ## Start lesson 1, or LESSON=N; builds only the model
	@$(BIN)/cpsim lesson $(or $(LESSON),1) $(OPTIONS)

##@ Measure
.PHONY: study contest-map full-size comparisons validate bench

study: .venv/installed ## Run IBM's whole study on the model, and write its report
	$(BIN)/cpsim sweep configs/ibm-apache.toml --engine model \
		--cases configs/sweeps/ibm-study.toml --out results/study
	$(BIN)/cpsim report results/study

contest-map: .venv/installed ## Map on the model where CMM1 wins, and where CMMA does
	$(BIN)/cpsim sweep configs/contest.toml --engine model \
		--cases configs/sweeps/contest-map.toml --out results/$@

full-size: DILATION ?= 3
full-size: setup ## Run the study's main points on real guests, beside the model
	$(BIN)/cpsim sweep configs/ibm-apache.toml --cases configs/sweeps/ibm-live.toml \
		--set run.dilation=$(DILATION) $(SET:%=--set %) --with-model --out results/$@
	$(BIN)/cpsim report results/$@

# A comparison's name starts with that of its experiment file.
COMPARISONS = $(basename $(notdir $(wildcard configs/comparisons/cases/*.toml))) \
	$(addsuffix -policies,apache memknobs cycle dirty moving)
POLICIES = --modes balloon,mom,guarded --repeats 3
ENGINE = live

comparisons: .venv/installed ## Compare z/VM's methods with KVM's (comparison-NAME runs one)
	$(MAKE) -j1 --keep-going $(COMPARISONS:%=comparison-%)

$(COMPARISONS:%=comparison-%): comparison-%: .venv/installed
	$(BIN)/cpsim sweep configs/comparisons/$(firstword $(subst -, ,$*)).toml --engine $(ENGINE) \
		$(if $(filter %-policies,$*),$(POLICIES),--cases configs/comparisons/cases/$*.toml) \
		--out results/comparisons/$(ENGINE)/$* $(SET:%=--set %)
	$(BIN)/cpsim report results/comparisons/$(ENGINE)/$*

validate: setup ## Run small experiments on both engines, and print their disagreement
	$(BIN)/cpsim validate configs/validate.toml --case none --case 'cmm1 run.wait=100s' \
		--case cmma --case both --case 'cmma system.storage=128M system.xstor=16M'

bench: .venv/installed ## Measure cpsim's cost against unpatched QEMU (OPTIONS go to `cpsim bench`)
	$(BIN)/cpsim bench $(OPTIONS)

##@ Check
.PHONY: test test-long regress regress-live install-test lint

test: setup test-packages ## Run the usual tests, those with real guests included
	$(CARGO) test --locked
	$(BIN)/pytest -m 'not guests and not long' --numprocesses=logical --maxprocesses=4 --dist=loadfile
	$(BIN)/pytest -m 'guests and not long'

test-long: export CPSIM_TEST_SEED := $(or $(SEED),$(strip $(shell od -An -N4 -tu4 /dev/urandom)))
test-long: setup ## Run the slow tests, with a fresh seed or SEED=N (TESTS go to pytest)
	@echo "To repeat this run: make test-long SEED=$(CPSIM_TEST_SEED)"
	export PROPTEST_RNG_SEED=$(CPSIM_TEST_SEED) PROPTEST_CASES=4000; $(CARGO) test --locked
	$(BIN)/pytest -m 'long or fuzz' --hypothesis-seed=$(CPSIM_TEST_SEED) $(TESTS)

regress: .venv/installed ## Check the model against its baseline (UPDATE=1 replaces that)
	$(BIN)/cpsim compare configs/regress.toml --engine model \
		--modes none,cmm1,cmma,cmma-unused,both --out results/$@ $(SET:%=--set %)
	$(BIN)/cpsim check results/$@ --baseline tests/baselines/model $(if $(UPDATE),--update)

regress-live: setup ## Check real guests against their baseline (UPDATE=1 replaces that)
	$(BIN)/cpsim compare configs/regress.toml --modes none,cmma --out results/$@ $(SET:%=--set %)
	$(BIN)/cpsim check results/$@ --baseline tests/baselines/live $(if $(UPDATE),--update)

install-test: wheel ## Install the wheel and from git, and run the demo with each as a new user
	tests/install/as-new-user.sh build/wheel/cpsim-*.whl

lint: .venv/installed ## Check formatting, types and common mistakes
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	shellcheck $(SCRIPTS)

##@ Maintain
.PHONY: format pictures wheel lock clean

format: .venv/installed ## Format the Python and Rust sources
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	$(CARGO) fmt --all

pictures: .venv/installed test-packages ## Make the pictures in docs/images again
	$(BIN)/python -m docs.images.draw

wheel: .venv/installed ## Build a wheel into build/wheel
	rm -rf build/wheel
	$(BIN)/hatchling build --target wheel --directory build/wheel

lock: packages ## Pin the newest Python packages that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	sed -i '/^#/!d' requirements.lock
	$(BIN)/pip freeze --exclude-editable >>requirements.lock

clean: ## Remove what was built in the checkout; the cache stays
	rm -rf .venv cp-sim/target

# What the targets above need first
.PHONY: packages test-packages

packages:
	@cp-sim/setup/packages.sh install

test-packages: packages
	@cp-sim/setup/packages.sh install tests

.venv/installed: pyproject.toml requirements.lock | packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@ .venv/for-model

# The little that a lesson on the model needs, so that a class need not wait for the rest.
.venv/for-model: pyproject.toml requirements.lock
	@cp-sim/setup/packages.sh install model
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock click pydantic rich editables hatchling \
		charset-normalizer psutil
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
