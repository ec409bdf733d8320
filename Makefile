# Each target first installs the Debian packages that it lacks, and says so.

.PHONY: dashboards docs demo dist test test-install test-matrix lint bench setup
.PHONY: soak soak-logs soak-runs soak-spans soak-memcheck

PYTHON = cd dashboards && ../.tools/venv/bin/python -B
SHELL_SCRIPTS = .ci/run scripts/* tests/slurm tests/ssh tests/stand-ins fuzz/run fuzz/instrument*
SHELL_SCRIPTS += tests/install/run tests/install/*.sh
NODE_TOOLS = .tools/node/node_modules/.bin

# The example solver on 4 ranks, and its report. ARGS are the solver's options.
demo:
	@scripts/setup demo
	@scripts/demo $(ARGS)

test:
	@scripts/setup test
	cargo test --locked --workspace --no-fail-fast
	cargo test --locked --package stagelog --no-default-features --lib export::wanted
	$(PYTHON) -m generator test

# `stagelog run` on conda-forge's PETSc 3.26, MPICH 3.4 and 5, Open MPI 5 and mpi4py, as installed,
# and in a Slurm cluster of its own, which needs root.
test-matrix:
	@scripts/setup matrix
	cargo install --quiet --locked --force --path cli --root .tools/installed
	cargo test --locked --package stagelog-tests --features matrix --test matrix --test slurm

# Each way to install, in an empty home folder and without the checkout.
test-install: dist
	@scripts/setup install
	tests/install/run

# A tarball for clusters that have no Rust, and glibc 2.17 or later.
dist:
	@scripts/setup dist
	scripts/dist

lint:
	@scripts/setup lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc --locked --no-deps --all-features
	scripts/check-features
	scripts/check-packages
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m ruff format --no-cache --check
	$(PYTHON) -m ruff check --no-cache
	$(PYTHON) -m mypy --cache-dir ../.tools/mypy
	$(PYTHON) -m generator check
	scripts/check-stack
	$(NODE_TOOLS)/biome ci --error-on-warnings
	$(NODE_TOOLS)/tsc --noEmit --allowJs --checkJs --strict --target es2022 --lib es2022,dom,dom.iterable \
		cli/src/report/html/page.js
	scripts/lint-foreign

# Generates the dashboards and rules again, after a change to their generator or to the metrics.
dashboards:
	@scripts/setup lint
	UPDATE_DOCS=1 cargo test --package stagelog-tests --test export_metrics current_catalogue
	$(PYTHON) -m generator write

# Writes docs/commands.md again, after a change to a command's options or help.
docs:
	@scripts/setup test
	UPDATE_DOCS=1 cargo test --package stagelog-tests --test manual page_of_commands

bench:
	@scripts/setup bench
	cargo build --release --package stagelog-bench --package stagelog-cli
	$(or $(CARGO_TARGET_DIR),target)/release/stagelog-bench $(ARGS)

# The long checks, each of which also runs alone.
soak: soak-logs soak-runs soak-spans soak-memcheck

SOAK_TEST = cargo test --locked --package stagelog-tests --test

# Fuzzes each reader of other tools' logs for ten minutes. ARGS are the seconds and the readers.
soak-logs:
	@scripts/setup soak
	fuzz/run logs $(ARGS)

# Fuzzes the reader of runs and packs for ten minutes, or ARGS seconds. Then every command reads
# the inputs that the fuzzer kept.
soak-runs:
	@scripts/setup soak
	fuzz/run runs $(firstword $(ARGS))
	CORPUS=$(abspath $(or $(CARGO_TARGET_DIR),target))/fuzz/runs $(SOAK_TEST) damaged -- --ignored

# One stage around a billion spans.
soak-spans:
	@scripts/setup soak
	$(SOAK_TEST) soak -- --ignored --nocapture billion

# Threaded programs in Rust and C, under valgrind.
soak-memcheck:
	@scripts/setup soak
	$(SOAK_TEST) soak -- --ignored --nocapture memcheck

# What the tests need, for running some of them with cargo.
setup:
	@scripts/setup test
