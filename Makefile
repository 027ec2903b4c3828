# Sources, tests and pages are found by wildcard, so a new file needs no line here.
# Another build, such as a sanitized one, goes in its own folder:
#   make BUILD=build/asan SANITIZE=address,undefined

BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith $(if $(WERROR),-Werror)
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
PROGRAMS := $(NAMES:%=$(BUILD)/bin/%)
UNITS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/*.c)))

.PHONY: all clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(BUILD)/%.o: %.c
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

$(UNITS): %: %.o $(LIBRARY)
	$(LINK) -o $@ $^ -lcmocka $(LIBS)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(NAMES:%=$(BUILD)/cmd/%.d) $(UNITS:=.d)
