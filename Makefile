# Each target works alone on a new clone: it creates .venv and installs what it needs, once.

PYTHON ?= python3
BIN := .venv/bin
PINS := pyproject.toml constraints.txt hatch_build.py services/api/dartide_api/studio/deno.lock

.PHONY: serve test test-tools test-esrgan lint install pins

serve: .venv/.server
	$(BIN)/dartide serve $(ARGS)

test: install
	$(BIN)/pytest --ignore=tests/tools --ignore=tests/esrgan $(ARGS)

test-tools: install tests/tools/node_modules/.package-lock.json .venv/.blender
	$(BIN)/pytest tests/tools $(ARGS)

test-esrgan: .venv/.esrgan
	.venv/esrgan/bin/pytest tests/esrgan $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.everything

# Keeps the pins that still fit, and ARGS=--upgrade moves them. torch's pin is edited by
# hand. CUDA's libraries are left out, because each build of torch pins its own.
pins: | $(BIN)/uv
	grep '^torch==' constraints.txt | $(BIN)/uv pip compile pyproject.toml --constraints - \
		--extra server --extra pictures --extra training --extra dev \
		--universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)
	sed -i.bak -E '/^(cuda-|nvidia-|triton)/d' constraints.txt && rm constraints.txt.bak

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"Python 3.11 or newer is needed: try `make PYTHON=python3.11 ...`")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt uv

.venv/.server: $(PINS) | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[server,pictures]'
	touch $@

.venv/.everything: $(PINS) | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[server,pictures,training,dev]'
	touch $@ .venv/.server

tests/tools/node_modules/.package-lock.json: tests/tools/package-lock.json
	npm ci --prefix tests/tools

# Blender's wheel is built for Python 3.11 alone and needs an older NumPy, so it lives apart.
.venv/.blender: tests/tools/blender.txt | $(BIN)/pip
	python3.11 -m venv .venv/blender
	.venv/blender/bin/pip install --no-compile --requirement $<
	touch $@

# spandrel needs a torchvision built for its torch, so pip chooses the pair here, without the pins.
.venv/.esrgan: pyproject.toml | .venv/esrgan/bin/pip
	.venv/esrgan/bin/pip install --no-compile --editable '.[esrgan,training]' pytest
	touch $@

.venv/esrgan/bin/pip:
	$(PYTHON) -m venv .venv/esrgan
