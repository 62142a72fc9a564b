# Every target sets up what it needs in .venv. Choose the interpreter with: make PYTHON=python3.12
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo lab test dev deep lint check-export docs experiments

demo: .venv/.installed
	"$(BIN)/hiersim" demo

dev: .venv/.installed-dev

# The three LabApp options keep JupyterLab from asking anything of the internet.
lab: .venv/.installed-lab
	"$(BIN)/jupyter" lab nbs/1_papers/01_better_mistakes.ipynb --ServerApp.root_dir=. \
	    --LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate \
	    --LabApp.extension_manager=readonly $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_OPTIONS)

deep: dev
	"$(BIN)/python" -m pip install --quiet --editable '.[deep]'

# Without JOBLIB_MULTIPROCESSING=0, idle workers delay the exit by minutes.
# nbdev_test succeeds when it finds nothing, hence the grep.
# joblib's Dask back end fails under the first setting, so clusters are tested by pytest alone.
test: dev
	@scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	if "$(BIN)/python" -c 'import torch, transformers' 2> /dev/null; then flags=deep; \
	else echo "Skipping the cells that need the extra 'deep'; 'make deep' installs it."; fi; \
	JOBLIB_MULTIPROCESSING=0 OMP_NUM_THREADS=1 \
	    "$(BIN)/nbdev_test" --n_workers 2 --flags "$$flags" --timing > "$$scratch/log"; status=$$?; \
	cat "$$scratch/log"; [ $$status = 0 ] && grep -q '^Success' "$$scratch/log"
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist worksteal

lint: dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

# Exports into an emptied copy, because nbdev_export never deletes a stale module.
check-export: dev
	@scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	cp -R nbs hiersim_nb settings.ini "$$scratch" && \
	find "$$scratch/hiersim_nb" -name '*.py' ! -name __init__.py -delete && \
	(cd "$$scratch" && "$(BIN)/nbdev_export") && \
	diff -ru -x __pycache__ hiersim_nb "$$scratch/hiersim_nb" && \
	echo "The package matches the notebooks."

docs: dev
	@command -v quarto > /dev/null || $(MAKE) .venv/bin/quarto
	rm -rf _proc index_files
	"$(BIN)/nbdev_docs"
	"$(BIN)/nbdev_readme"
	"$(BIN)/python" nbs/_finish_docs.py
	"$(BIN)/pytest" --quiet tests/site_check.py

# Starts from an empty store of features and models. RESUME=1 keeps it, and skips the notebooks that
# have finished. ONLY=04 runs those whose names start so, finished or not.
STORE = $(or $(HIERSIM_CACHE),$(HOME)/.cache/hiersim_nb)/experiments
experiments: deep
	$(if $(RESUME),,rm -rf "$(STORE)")
	mkdir -p "$(STORE)"
	@for notebook in nbs/experiments/$(ONLY)*.ipynb; do \
	    done="$(STORE)/$$(basename "$$notebook" .ipynb).seconds"; start=$$(date +%s); \
	    if [ -z "$(ONLY)" ] && [ -e "$$done" ]; then continue; fi; \
	    "$(BIN)/jupyter" execute --inplace "$$notebook" || exit 1; \
	    "$(BIN)/nbdev_clean" --fname "$$notebook" || exit 1; \
	    echo $$(($$(date +%s) - start)) > "$$done"; echo "$$notebook: $$(cat "$$done") s"; done

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed.")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

.venv/.installed-lab: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[dev,lab]'
	touch $@ .venv/.installed .venv/.installed-dev

# conda-forge's Quarto runs only inside its environment, so a wrapper goes on the PATH.
.venv/bin/quarto:
	@command -v micromamba > /dev/null || { \
	    echo "The docs need Quarto: install it from https://quarto.org, or install micromamba."; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.quarto-env" --channel conda-forge quarto
	printf '#!/bin/sh\nexec micromamba run --prefix "%s" quarto "$$@"\n' "$(CURDIR)/.quarto-env" > $@
	chmod +x $@
