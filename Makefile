PYTHON ?= python3
SERVE := .venv-serve
DEV := .venv
DATA ?= data

.PHONY: serve test test-slow test-system lint demo bench bench-interfaces bench-following bench-accuracy soak pins

serve: $(SERVE)/.ready  ## Serve the demo model, or: make serve ARGS="my.onnx --port 9000"
	$(SERVE)/bin/hdenet serve $(ARGS)

test: $(DEV)/.ready
	$(DEV)/bin/python -m compileall -q service training  # once, and not in each server that starts
	$(DEV)/bin/pytest -q -n 2 --dist loadfile

test-slow: $(DEV)/.ready
	$(DEV)/bin/pytest -q -n 2 --dist loadfile -m slow

test-system: $(DEV)/.ready  ## Needs the programs that .ci/run installs
	$(DEV)/bin/pytest -q -m system

lint: $(DEV)/.ready
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

demo: $(DEV)/.ready  ## Remake models/penguins.onnx and the package's copy of it
	$(DEV)/bin/hdenet train models/penguins.csv --target species --ignore year --out models/penguins.onnx --force
	cp models/penguins.onnx service/hdenet/penguins.onnx

bench: $(DEV)/.ready  ## Needs wrk and two cores
	$(DEV)/bin/python -m benchmarks.serving.run $(ARGS)

bench-interfaces: $(DEV)/.bench
	$(DEV)/bin/python -m benchmarks.interfaces $(ARGS)

bench-following: $(DEV)/.ready  ## Needs wrk and two cores
	$(DEV)/bin/python -m benchmarks.following $(ARGS)

bench-accuracy: $(DEV)/.bench  ## make bench-accuracy DATA=folder
	PATH="$(DEV)/bin:$$PATH" benchmarks/accuracy/all.sh $(DATA)

soak: $(DEV)/.ready
	$(DEV)/bin/python -m benchmarks.faults $(ARGS)

pins: $(DEV)/.bench  ## Record the versions that were tested
	$(DEV)/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(SERVE)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(SERVE)
	$(SERVE)/bin/pip install -q -c constraints.txt -e .
	touch $@

$(DEV)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install -q -c constraints.txt -e ".[train,dev]"
	touch $@

$(DEV)/.bench: $(DEV)/.ready
	$(DEV)/bin/pip install -q -c constraints.txt pytabkit skrub xgboost-cpu
	touch $@
