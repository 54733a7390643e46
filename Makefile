# Each target does its own set-up on Debian or Ubuntu. None of them touches a mail server that the machine has.

# By default, the Python that .python-version names, which is fetched if the machine lacks it.
PYTHON =
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
VENV := .venv/bin/python
BUILD_PACKAGES := ca-certificates python3-venv
JAVA = $$(java -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || echo default-jre-headless)
# The versions that the tests and the service both get. /dev/null gives the newest that setup.cfg allows.
CONSTRAINTS = constraints.txt
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check --constraint $(CONSTRAINTS)

# $(call apt,PACKAGES): install those that are missing.
apt = missing=$$(for name in $(1); do dpkg-query -Wf '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get -qq update && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends --no-remove $$missing; }

.PHONY: help demo demo-console test test-setup lint constraints install uninstall packages

help:
	@echo "make demo       filter synthetic mail through a private Postfix; then 'make demo-console' shows it"
	@echo "make test       run the tests; TESTS='tests/knn -x' goes to pytest"
	@echo "make lint       run ruff and mypy"
	@echo "make install    install the service, and print the lines for main.cf"
	@echo "make uninstall  remove it, but not its settings or its store"

demo: .venv/.installed .servers/postfix
	@$(MAKE) -s .servers/encoder || echo 'The demo goes on without the text encoder.'
	@$(SUDO) tests/servers/isolated $(VENV) -m tests.demo

demo-console: .venv/.installed
	@test -e .demo/config.yaml || $(MAKE) --no-print-directory demo
	$(VENV) -m knn_milter -c .demo/config.yaml serve

test: test-setup
	$(SUDO) tests/servers/isolated $(VENV) -m pytest $(TESTS)

constraints: .venv/.extras
	{ echo '# The tested versions: `make constraints` writes down those in .venv. To take newer ones, empty this file,'; \
	echo '# remove .venv and run `make test` first.'; $(VENV) -m pip freeze --exclude-editable; } >constraints.txt

lint: .venv/.extras
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy

# Ubuntu has Chromium only as a snap, so there the browser test runs only if one is on PATH already.
test-setup: .venv/.extras .servers/postfix .servers/sendmail .servers/dovecot .servers/dns .servers/opendkim .servers/encoder \
		.servers/exim .servers/agents .servers/postgresql
	@$(call apt,git openssl procps systemd $(JAVA) \
		$$(command -v chromium >/dev/null || grep -q '^ID=ubuntu' /etc/os-release || echo chromium))

packages:
	@$(call apt,$(BUILD_PACKAGES) iproute2)

.venv/.made: .python-version | packages
	python=$(or $(PYTHON),$$(systemd/find-python "$$PWD/.python")) && "$$python" -m venv --clear .venv
	@touch $@

.venv/.installed: setup.cfg constraints.txt .venv/.made
	$(VENV) $(PIP_INSTALL) --editable .
	@touch $@

# The tests build a wheel without the network, and so with this setuptools.
.venv/.extras: .venv/.installed
	$(VENV) $(PIP_INSTALL) --editable '.[test,spark,cuda]' 'setuptools>=70.1'
	@touch $@

.servers/encoder: | .venv/.installed
	$(VENV) -m knn_milter -c /dev/null fetch-model $@.new >/dev/null && mv $@.new $@

.servers/%: | .venv/.installed
	$(VENV) -m tests.servers.packages $* 2>/dev/null || { $(SUDO) apt-get -qq update && $(VENV) -m tests.servers.packages $*; }

install:
	@$(call apt,$(BUILD_PACKAGES) $(if $(findstring spark,$(EXTRAS))$(findstring mapreduce,$(EXTRAS)),$(JAVA)) \
		$$(command -v systemd-sysusers >/dev/null || echo systemd-standalone-sysusers systemd-standalone-tmpfiles))
	@$(SUDO) env EXTRAS=$(EXTRAS) CONSTRAINTS=$(CONSTRAINTS) systemd/install $(PYTHON)

uninstall:
	@$(SUDO) systemd/uninstall
