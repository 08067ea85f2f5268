# Every target sets up whatever is missing first. See docs/install.md.

SHELL := bash
ACTIVATE := source ./activate.sh &&
BOOTSTRAP := $(or $(PYTHON),python3) scripts/bootstrap.py
LOCK := .venv/bin/uv pip compile --quiet --universal --python-version 3.10 --no-annotate \
    --custom-compile-command "make lock"
# The demo and the tests start many processes, each of which would compile the same sources again.
unexport PYTHONDONTWRITEBYTECODE
.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help setup demo test lint lock clean distclean

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: ## Install the dependencies and build the workspace
	@$(BOOTSTRAP)

# Arguments may ask for an extra, such as the browser console.
demo: ## Steep tea in simulation over ROS 2; ARGS="episodes:=3" goes to tfp run
	@$(BOOTSTRAP) $(if $(ARGS),,--minimal)
	@$(ACTIVATE) exec tfp run tea_steeping $(ARGS)

test: setup ## Run the tests; ARGS="-k memory" goes to pytest
	@$(ACTIVATE) exec python -m pytest -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: setup ## Check style, types and the import rules
	@$(ACTIVATE) failed=0; \
	for check in "ruff check" "ruff format --check" mypy "mypy scripts" lint-imports; do \
	    echo "$$check"; $$check || failed=1; \
	done; exit $$failed

lock: setup ## Bring requirements/ in step with pyproject.toml
	$(LOCK) -o requirements/python.txt --all-extras --group build --group workspace \
	    --no-emit-package gym-pusht pyproject.toml $(ARGS)
	$(LOCK) -o requirements/run.txt -c requirements/python.txt pyproject.toml
	$(LOCK) -o requirements/build.txt -c requirements/python.txt --group build

clean: ## Delete the build
	rm -rf build install log

distclean: clean ## Delete the build and the environment
	rm -rf .venv
