# Every target sets up what it needs, inside the checkout and ~/.cache/safeupgrade-k8s.
PYTHON ?= python3
UV := .venv-bootstrap/bin/uv
BIN := $(CURDIR)/.venv/bin
OLDEST := $(CURDIR)/.venv-oldest/bin
NEWEST_PYTHON := 3.13
OLDEST_PYTHON := 3.10
LOCK := $(UV) pip compile --quiet --upgrade --no-header --no-annotate
LINK := .dev/ansible_collections/safeupgrade/k8s

export PATH := $(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.dev
export PYTHONPATH := $(CURDIR):$(CURDIR)/.dev

.PHONY: lint python-lint ansible-lint sanity
.PHONY: setup demo test pytest core molecule chaos verify bench e2e kubespray real-kubespray releases docs lock clean

setup: .venv/installed $(LINK)

demo: setup
	$(BIN)/python -m tests.demo

test: lint pytest

lint: setup
	$(MAKE) --jobs 2 --output-sync --no-print-directory sanity ansible-lint python-lint

python-lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

ansible-lint: setup
	KUBESPRAY_DIR=$(CURDIR)/tests/kubespray_shaped \
	ANSIBLE_ROLES_PATH=$(CURDIR)/playbooks/kubespray/roles:$(CURDIR)/tests/kubespray_shaped/roles \
	$(BIN)/ansible-lint --offline
	$(BIN)/antsibull-changelog lint

sanity: setup
	$(BIN)/python -m tests.installed_copy sanity

pytest: setup .venv-oldest/installed .venv-kubespray/installed
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# The tests that lean on Ansible's internals, on another ansible-core, such as its development branch.
CORE ?= git+https://github.com/ansible/ansible@devel
core: setup
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-core
	grep --invert-match '^ansible-core==' requirements/dev.txt > .venv-core/requirements.txt
	$(UV) pip install --quiet --python .venv-core/bin/python --no-deps --requirement .venv-core/requirements.txt
	$(UV) pip install --quiet --compile-bytecode --python .venv-core/bin/python '$(CORE)'
	.venv-core/bin/pytest -m internals --newest-only $(ARGS)

molecule: setup .venv-oldest/installed
	$(BIN)/pytest --numprocesses 3 --dist worksteal tests/molecule

chaos: setup
	$(BIN)/python -m tests.chaos $(ARGS)

verify: setup
	$(BIN)/python -m tests.verify $(ARGS)

bench: setup
	$(BIN)/python -m tests.benchmarks $(ARGS)

e2e: setup
	$(BIN)/pytest --timeout 1800 --capture no --exitfirst tests/e2e $(ARGS)

kubespray: setup
	@test -n "$(KUBESPRAY_DIR)" || { echo "Set KUBESPRAY_DIR to a git clone of kubespray."; exit 1; }
	$(BIN)/pytest --timeout 1200 tests/kubespray $(ARGS)

real-kubespray: setup
	@test -n "$(KUBESPRAY_DIR)" || { echo "Set KUBESPRAY_DIR to a git clone of kubespray."; exit 1; }
	$(BIN)/pytest --timeout 7200 --capture no tests/real_kubespray $(ARGS)

releases: setup
	@test -n "$(KUBESPRAY_DIR)" || { echo "Set KUBESPRAY_DIR to a git clone of kubespray."; exit 1; }
	$(BIN)/python -m tests.kubespray.generate $(KUBESPRAY_DIR)

docs: setup
	$(BIN)/python -m tests.installed_copy docs

lock: $(UV)
	$(LOCK) --python-version $(NEWEST_PYTHON) requirements/dev.in --output-file requirements/dev.txt
	$(LOCK) --python-version $(OLDEST_PYTHON) requirements/oldest.in --output-file requirements/oldest.txt
	$(LOCK) --python-version $(NEWEST_PYTHON) requirements/kubespray.in --output-file requirements/kubespray.txt

clean:
	rm -rf .venv .venv-* .dev .ansible build dist

$(UV): requirements/bootstrap.txt
	$(PYTHON) -m venv .venv-bootstrap
	.venv-bootstrap/bin/pip install --quiet --requirement $<
	touch $@

# Each ansible-core needs a Python that many machines lack, so that comes from conda-forge too.
define environment
	$(UV) venv --quiet --clear --python "$$(.venv-bootstrap/bin/python tests/lab/programs.py python=$(1))/python" $(@D)
	$(UV) pip sync --quiet --compile-bytecode --python $(@D)/bin/python $<
	touch $@
endef

.venv/installed: requirements/dev.txt $(UV)
	$(call environment,$(NEWEST_PYTHON))

.venv-oldest/installed: requirements/oldest.txt $(UV)
	$(call environment,$(OLDEST_PYTHON))

.venv-kubespray/installed: requirements/kubespray.txt $(UV)
	$(call environment,$(NEWEST_PYTHON))

$(LINK):
	mkdir -p $(@D)
	ln -sfn ../../.. $@
