# `make demo` and `make test` set up all that they need. `make -n TARGET` shows the commands.

# The first that is new enough. RHEL and SUSE keep an older one as python3.
PYTHON ?= $(or $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import tomllib' 2>/dev/null && echo $$name && break; done),\
	$(error cpsim needs Python 3.11 or later. Name one with PYTHON=PATH))
BIN := .venv/bin
CARGO := cd cp-sim && ../$(BIN)/cpsim tool cargo
NPM := cd cp-sim/web && ../../$(BIN)/cpsim tool npm
NODE_MODULES := cp-sim/web/node_modules/.package-lock.json
SCRIPTS = .ci/run $(shell grep -rlIE '^.!/bin/(busybox )?sh' cp-sim/setup cp-sim/qemu cp-sim/kvm linux-guest tests)

##@ Start
.PHONY: help setup demo demo-kvm lesson lab

help: ## List these targets
	@sed -n -e 's/^##@ /\n/p' -e 's/^\([a-z-]*\):.*## /  \1\t/p' Makefile | expand -t 16

setup: .venv/installed ## Fetch and build what is missing (OPTIONS go to `cpsim setup`)
	$(BIN)/cpsim setup $(OPTIONS)

demo: setup ## Compare none, CMM1, CMMA and both on real guests
	$(BIN)/cpsim compare configs/demo.toml --out results/demo

demo-kvm: setup ## The same under KVM; a PC emulates an s390x host with Hercules
ifeq ($(shell uname -m),s390x)
	$(BIN)/cpsim compare configs/$@.toml --set run.dilation=1 --out results/$@
else
	$(BIN)/cpsim kvm-host --copy-in configs/$@.toml --copy-out results/$@ \
		cpsim compare configs/$@.toml --out results/$@
	$(BIN)/cpsim report results/$@
endif

lesson: .venv/for-model ## Start lesson 1, or LESSON=N; builds only the model
	@$(BIN)/cpsim lesson $(or $(LESSON),1) $(OPTIONS)

lab: .venv/installed ## Serve the classroom to a browser (OPTIONS go to `cpsim lab`)
	@$(BIN)/cpsim lab $(OPTIONS)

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
.PHONY: test rust-tests test-long regress regress-live install-test lint

test: setup ## Run the usual tests, those with real guests included
	$(BIN)/pytest -m 'not guests and not long' --numprocesses=logical --maxprocesses=4 --dist=loadfile
	$(BIN)/pytest -m 'guests and not long'
	$(CARGO) test --locked

rust-tests: .venv/installed
	$(CARGO) test --locked --no-run

test-long: export CPSIM_TEST_SEED := $(or $(SEED),$(strip $(shell od -An -N4 -tu4 /dev/urandom)))
test-long: setup ## Run the slow tests, with a fresh seed or SEED=N (TESTS go to pytest)
	@echo "To repeat this run: make test-long SEED=$(CPSIM_TEST_SEED)"
	export PROPTEST_RNG_SEED=$(CPSIM_TEST_SEED) PROPTEST_CASES=4000; $(CARGO) test --locked
	$(BIN)/pytest -m 'long or fuzz' --hypothesis-seed=$(CPSIM_TEST_SEED) $(TESTS)

regress: .venv/installed ## Check the model against its baseline (UPDATE=1 replaces that)
	$(BIN)/cpsim compare configs/regress.toml --engine model \
		--modes none,cmm1,cmma,cmma-unused,both --out results/$@ $(SET:%=--set %)
	$(BIN)/cpsim check results/$@ --baseline tests/baselines/model $(if $(UPDATE),--update)

regress-live: setup ## Check real guests against those of the commit BASE (HEAD by default)
	$(if $(UPDATE),$(error there is no live baseline to update; name a commit with BASE))
	base=$$(cp-sim/setup/products-at.sh $(BIN)/python $(or $(BASE),HEAD)) && \
	printf '%s\n' "$$base" | sed 's/^/--a=/' | \
		xargs -d '\n' $(BIN)/cpsim ab configs/regress.toml --out results/$@ $(SET:%=--b %)

install-test: wheel ## Set up in bare Debian trees, with no root and no apt (TESTS go to pytest)
	$(BIN)/pytest --capture=no --verbose --durations=0 tests/install/bare_hosts.py $(TESTS)

lint: .venv/installed $(NODE_MODULES) ## Check formatting, types and common mistakes
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(NPM) run --silent lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	$(BIN)/cpsim tool shellcheck --external-sources $(SCRIPTS)

##@ Maintain
.PHONY: format pictures wheel lock clean

format: .venv/installed $(NODE_MODULES) ## Format the Python, Rust and TypeScript sources
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	$(CARGO) fmt --all
	$(NPM) run --silent format

pictures: .venv/installed ## Make the pictures in docs/images again
	$(BIN)/python -m docs.images.draw

wheel: .venv/installed ## Build a wheel into build/wheel
	rm -rf build/wheel
	$(BIN)/hatchling build --target wheel --directory build/wheel

lock: .venv/installed ## Pin Python's packages and the toolchains (OPTIONS=--upgrade for the newest)
	$(BIN)/uv pip compile --quiet --no-cache --universal --python-version=3.11 --generate-hashes \
		--no-annotate --custom-compile-command='make lock' --extra=dev pyproject.toml \
		--output-file=requirements.lock $(OPTIONS)
	$(BIN)/python -P cp-sim/setup/conda.py lock

clean: ## Remove what was built in the checkout; the cache stays
	rm -rf .venv cp-sim/target cp-sim/web/node_modules

# What the targets above need first
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) cp-sim/setup/make_venv.py
	@touch $@ .venv/for-model

$(NODE_MODULES): cp-sim/web/package-lock.json | .venv/installed
	$(NPM) ci --include=dev --ignore-scripts --no-audit --cache=../../.venv/npm

# The little that a lesson on the model needs, so that a class need not wait for the rest.
.venv/for-model: pyproject.toml requirements.lock
	@$(PYTHON) cp-sim/setup/make_venv.py charset-normalizer click editables hatchling psutil \
		py-rattler pydantic pyyaml requests requests-file rich
	@touch $@
