# Every target sets up whatever is missing first. See docs/install.md.

SHELL := bash
ACTIVATE := source ./activate.sh &&
.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help setup demo test lint lock clean distclean

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: ## Install the dependencies and build the workspace
	@$(or $(PYTHON),python3) scripts/bootstrap.py

demo: setup ## Steep tea in simulation over ROS 2; ARGS="episodes:=3" goes to tfp run
	@$(ACTIVATE) exec tfp run tea_steeping $(ARGS)

test: setup ## Run the tests; ARGS="-k memory" goes to pytest
	@$(ACTIVATE) exec python -m pytest $(ARGS)

lint: setup ## Check style, types and the import rules
	@$(ACTIVATE) failed=0; \
	for check in "ruff check" "ruff format --check" mypy "mypy scripts" lint-imports; do \
	    echo "$$check"; $$check || failed=1; \
	done; exit $$failed

lock: ## Bring requirements/python.txt in step with pyproject.toml (needs uv)
	uv pip compile --quiet --universal --python-version 3.10 --all-extras --group workspace \
	    --no-emit-package gym-pusht \
	    --no-annotate --custom-compile-command "make lock" -o requirements/python.txt \
	    pyproject.toml $(ARGS)

clean: ## Delete the build
	rm -rf build install log

distclean: clean ## Delete the build and the environment
	rm -rf .venv
