# `make demo` and `make test` install the system packages that are missing, then do their job.

.PHONY: demo test test-python test-gpu test-ptx test-aarch64 deb wheel-aarch64 lint ptx

TOOLS := target/tools
PACKAGES := .ci/packages

demo:
	@$(PACKAGES) build window
	cargo run --release --locked -- demo

test:
	@$(PACKAGES) build window test
	cargo test --locked

# The Python package and the ROS 2 node, from a wheel in a fresh environment.
test-python: $(TOOLS)/python/ready
	@$(PACKAGES) build test ros
	.ci/test-python

# The tests that need an NVIDIA GPU, which `make test` shows as ignored.
test-gpu:
	@$(PACKAGES) build
	cargo test --locked -- --ignored gpu_

# Assembles the kernels for every Jetson, and plans their launches. It needs no GPU.
test-ptx: $(TOOLS)/python/ready
	PTXAS=$$(find $(abspath $(TOOLS))/python -name ptxas) cargo test --locked --test pinna -- --ignored ptxas

# For every Jetson, from an x86 Debian machine with micromamba.
deb:
	assets/packaging/aarch64 assets/packaging/deb

# The same for the Python package. It goes to target/wheels.
wheel-aarch64: $(TOOLS)/python/ready
	assets/packaging/aarch64 $(TOOLS)/python/bin/maturin build --release --compatibility manylinux2014 --out target/wheels

# The tests of the signal processing, through NEON under qemu.
test-aarch64:
	assets/packaging/aarch64 cargo test --release --locked --no-default-features --lib --test pinna -- \
		cpu:: packing:: dsp:: ingest:: track:: locator:: beam:: --skip file --skip play_

lint: $(TOOLS)/python/ready
	@$(PACKAGES) build
	cargo fmt --check
	cargo clippy --locked --all-targets --features bench,python -- -D warnings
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
