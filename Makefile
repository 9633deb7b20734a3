# `make demo` and `make test` install the system packages that are missing, then do their job.

.PHONY: demo test test-gpu lint ptx

TOOLS := target/tools
PACKAGES := .ci/packages

demo:
	@$(PACKAGES) build window
	cargo run --release --locked -- demo

test:
	@$(PACKAGES) build window test
	cargo test --locked

# The tests that need an NVIDIA GPU, which `make test` shows as ignored.
test-gpu:
	@$(PACKAGES) build
	cargo test --locked -- --ignored gpu

lint: $(TOOLS)/python/ready
	@$(PACKAGES) build
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
	$(TOOLS)/python/bin/ruff check
	$(TOOLS)/python/bin/ruff format --check
	$(TOOLS)/python/bin/mypy

# After any change to kernels/*.cu. It needs micromamba, which fetches NVRTC 10.2.
ptx: $(TOOLS)/cuda-10.2
	LD_LIBRARY_PATH=$</lib python3 kernels/compile.py

$(TOOLS)/cuda-10.2:
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge cudatoolkit=10.2.89

$(TOOLS)/python/ready: .ci/requirements.txt
	@$(PACKAGES) python
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
