# Each target first installs the Debian packages that it lacks, and says so.

.PHONY: demo test lint bench bench-report setup

SHELL_SCRIPTS = .ci/run scripts/* tests/ssh

# The example solver on 4 ranks, and its report. ARGS are the solver's options.
demo:
	@scripts/setup demo
	@scripts/demo $(ARGS)

test:
	@scripts/setup test
	cargo test --locked --workspace --no-fail-fast
	cargo test --locked --package stagelog --no-default-features --lib export::wanted

lint:
	@scripts/setup lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings
	shellcheck $(SHELL_SCRIPTS)

bench:
	@scripts/setup bench
	cargo run --release --package stagelog-bench -- $(ARGS)

# Times `stagelog report` on up to 4,096 ranks, and a rank's writes.
bench-report:
	cargo bench --package stagelog-cli --bench report

# What the tests need, for running some of them with cargo.
setup:
	@scripts/setup test
