# Sources, tests and pages are found by wildcard, so a new file needs no line here.
# Another build, such as a sanitized one, goes in its own folder:
#   make BUILD=build/asan SANITIZE=address,undefined

BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*define CL_VERSION "\(.*\)"/\1/p' lib/base/version.h)

# Callbacks in a table share one signature, so unused parameters are normal.
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith -Wno-unused-parameter \
	$(if $(WERROR),-Werror)
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
# No fused multiply-add and no -march: every processor must give the same bytes.
LANGUAGE = -std=c11 -D_POSIX_C_SOURCE=200809L -D_DEFAULT_SOURCE -Ilib -ffp-contract=off
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS)
LIBS = -ljansson -lyaml -lzstd -lz -lm $(LDLIBS)

SOURCES := $(sort $(shell find lib -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
LIBRARY := $(BUILD)/libclsched.a
NAMES := $(sort $(patsubst cmd/%.c,%,$(wildcard cmd/*.c)))
SCRIPTS := $(notdir $(filter-out %.c,$(wildcard cmd/*)))
PROGRAMS := $(NAMES:%=$(BUILD)/bin/%) $(SCRIPTS:%=$(BUILD)/bin/%)
UNITS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/*.c)))
COMPLETIONS := $(foreach kind,bash zsh fish,$(NAMES:%=$(BUILD)/completions/%.$(kind)))
SHIPPED := $(wildcard .ci .packaging .clang-* .gitignore *.md .ruff.toml LICENSE Makefile \
	cmd completions examples lib man tests)

.PHONY: all units uncached setup demo test coverage bench fuzz install uninstall dist deb clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(COMPLETIONS)

units: $(UNITS)

# The tests require the same bytes from this build, in which every cache is off.
uncached:
	@$(MAKE) BUILD=$(BUILD)/uncached CPPFLAGS='$(CPPFLAGS) -DCL_NO_CACHES' SANITIZE= all

setup:
	@.packaging/setup

# Under -j, "make setup test" must still install before it compiles.
$(BUILD)/%.o: %.c | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The list changes when a source is removed, which no timestamp would show.
$(BUILD)/objects: FORCE
	@mkdir -p $(@D)
	@echo $(OBJECTS) | cmp -s - $@ || echo $(OBJECTS) > $@

# Appending, unlike replacing, keeps files of one name from different folders.
$(LIBRARY): $(OBJECTS) $(BUILD)/objects
	@rm -f $@
	@$(AR) qcs $@ $(OBJECTS)

$(BUILD)/bin/%: $(BUILD)/cmd/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

$(SCRIPTS:%=$(BUILD)/bin/%): $(BUILD)/bin/%: cmd/%
	install -D -m 755 $< $@

$(UNITS): %: %.o $(LIBRARY)
	$(LINK) -o $@ $^ -lcmocka $(LIBS)

$(BUILD)/completions/%.bash $(BUILD)/completions/%.zsh $(BUILD)/completions/%.fish: $(BUILD)/bin/%
	@mkdir -p $(@D)
	@for shell in bash zsh fish; do $< --completion $$shell > $(@D)/$*.$$shell || exit; done

demo: $(PROGRAMS)
	@PATH="$(abspath $(BUILD))/bin:$$PATH" examples/demo.sh

# TESTS may name some: make test TESTS=tests/cases/cli.txt
test: all units $(if $(filter tests/caches.bats,$(or $(TESTS),tests/caches.bats)),uncached)
	@BUILD=$(BUILD) SANITIZE=$(SANITIZE) tests/run $(TESTS)

coverage:
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@COVERAGE=1 $(MAKE) BUILD=$(BUILD)/coverage CFLAGS='-O0 --coverage' test
	@tests/coverage $(BUILD)/coverage

bench: $(PROGRAMS)
	@CLSCHED_BIN="$(abspath $(BUILD))/bin" tests/bench/run

fuzz:
	@tests/fuzz/run

tidy/%: %
	@clang-tidy --quiet $< -- $(LANGUAGE)

ROOT = $(DESTDIR)$(PREFIX)
BASH_COMPLETIONS = $(ROOT)/share/bash-completion/completions
ZSH_FOLDER ?= site-functions
ZSH_COMPLETIONS = $(ROOT)/share/zsh/$(ZSH_FOLDER)
FISH_COMPLETIONS = $(ROOT)/share/fish/vendor_completions.d
DOC = $(ROOT)/share/doc/clsched

install: all
	install -D -m 755 -t "$(ROOT)/bin" $(PROGRAMS)
	for page in man/*.[1-8]; do \
		install -D -m 644 -t "$(ROOT)/share/man/man$${page##*.}" $$page || exit; \
	done
	for name in $(NAMES); do \
		from=$(BUILD)/completions/$$name; \
		install -D -m 644 $$from.bash "$(BASH_COMPLETIONS)/$$name" && \
		install -D -m 644 $$from.zsh "$(ZSH_COMPLETIONS)/_$$name" && \
		install -D -m 644 $$from.fish "$(FISH_COMPLETIONS)/$$name.fish" || exit; \
	done
	install -D -m 644 -t "$(DOC)" LICENSE README.md CHANGELOG.md
	cp -R examples "$(DOC)"
	chmod -R u=rwX,go=rX "$(DOC)"

uninstall:
	for page in man/*.[1-8]; do rm -f "$(ROOT)/share/man/man$${page##*.}/$${page#man/}"; done
	for name in $(NAMES) $(SCRIPTS); do \
		rm -f "$(ROOT)/bin/$$name" "$(BASH_COMPLETIONS)/$$name" \
			"$(ZSH_COMPLETIONS)/_$$name" "$(FISH_COMPLETIONS)/$$name.fish"; \
	done
	rm -rf "$(DOC)"

dist:
	@mkdir -p $(BUILD)
	tar --sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ \
		--transform='s,^,clsched-$(VERSION)/,S' -czf $(BUILD)/clsched-$(VERSION).tar.gz $(SHIPPED)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR="$(abspath $(BUILD))/deb" PREFIX=/usr ZSH_FOLDER=vendor-completions
	strip $(NAMES:%=$(BUILD)/deb/usr/bin/%)
	gzip -9n $(BUILD)/deb/usr/share/man/*/*
	mv $(BUILD)/deb/usr/share/doc/clsched/LICENSE $(BUILD)/deb/usr/share/doc/clsched/copyright
	install -d $(BUILD)/deb/DEBIAN
	sed "s/@VERSION@/$(VERSION)/; s/@ARCHITECTURE@/$$(dpkg --print-architecture)/" \
		.packaging/control.in > $(BUILD)/deb/DEBIAN/control
	dpkg-deb --root-owner-group --build $(BUILD)/deb $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(NAMES:%=$(BUILD)/cmd/%.d) $(UNITS:=.d)
