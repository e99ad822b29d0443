EXTENSION = gpu_index gpu_index_vector
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" gpu_index.control)
PG_CONFIG ?= pg_config

CORE_SOURCES := $(sort $(shell find src/core -name '*.c'))
SERVER_SOURCES := src/gpu_index.c src/planner.c src/engine/limits.c src/engine/protocol.c \
	$(sort $(shell find $(addprefix src/,worker store scan inverted graph) -name '*.c'))

MODULE_big = gpu_index
OBJS = $(patsubst %.c,%.o,$(CORE_SOURCES) $(SERVER_SOURCES))
UPDATES := $(notdir $(wildcard sql/update/*))
DATA = $(wildcard sql/vector/gpu_index_vector--*.sql)
DATA_built = $(patsubst %,sql/gpu_index--%.sql,$(EXTVERSION) $(UPDATES))
EXTRA_CLEAN = build $(OBJS:.o=.d)

REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))
REGRESS_OPTS = --load-extension=gpu_index --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --load-extension=gpu_index

# Scores are bit-identical on every device only if no compiler fuses a multiply and an add.
PG_CPPFLAGS = -Isrc $(ICU_CFLAGS)
PG_CFLAGS = -std=gnu11 -ffp-contract=off -ftree-vectorize -Wno-declaration-after-statement -MMD -MP
# Before version 16, PGXS exports every symbol, and each session would look up the library's own.
SHLIB_LINK = -Wl,-Bsymbolic -lm $(filter -L%,$(ICU_LIBS)) -licuuc

# JIT inlining gains nothing from this library's bitcode.
override with_llvm = no

# These targets install PostgreSQL if it is missing, so they must work without PGXS.
SELF_CONTAINED = demo test soak bench report
ifeq ($(filter $(SELF_CONTAINED),$(MAKECMDGOALS)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

# Objects built for another PostgreSQL are out of date.
.PHONY: always
$(OBJS): build/postgresql
build/postgresql: always
	@mkdir -p build && echo '$(VERSION)' | cmp -s - $@ || echo '$(VERSION)' >$@
-include $(OBJS:.o=.d)

sql/gpu_index--$(EXTVERSION).sql: $(sort $(wildcard sql/install/*.sql))
	cat $^ >$@

$(UPDATES:%=sql/gpu_index--%.sql): sql/gpu_index--%.sql: $(wildcard sql/update/*/*.sql)
	cat $(sort $(wildcard sql/update/$*/*.sql)) >$@

include src/engine/engine.mk

$(BUILD)/bench/rmat: $(BUILD)/bench/rmat_table.c.o
$(BUILD)/bench/rmat_table.c.o: HOST_FLAGS += $(CPPFLAGS) -isystem $(includedir_server)
$(BUILD)/bench/rmat_table.c.o: build/postgresql

# make test DEVICE=gpu forces the GPU; TESTS and BENCH_OPTIONS go to the scripts.
.PHONY: $(SELF_CONTAINED) setup dist deb
$(SELF_CONTAINED) setup: export PG_CONFIG := $(PG_CONFIG)
test soak: export GPU_INDEX_DEVICE = $(DEVICE)

setup:
	@scripts/setup

demo: setup
	@CUDA_ARCHS="$${CUDA_ARCHS:-native}" python3 scripts/demo.py

test: setup
	@python3 scripts/run_tests.py $(TESTS)

dist:
	git archive --format=zip --prefix=gpu_index-$(EXTVERSION)/ -o gpu_index-$(EXTVERSION).zip HEAD

deb: all
	@PG_CONFIG=$(PG_CONFIG) scripts/make-deb $(EXTVERSION) $(MAJORVERSION)

soak: setup
	@GPU_INDEX_TEST_SCALE=100 python3 scripts/run_tests.py --timeout 36000 $(TESTS)

# make bench SECTIONS="text graph.counts" runs some. make report puts the figures into the docs.
FIGURES = build/figures.jsonl

bench: setup
	@mkdir -p build && rm -f $(FIGURES)
	@PYTHONPATH=scripts:$$PYTHONPATH python3 bench/run.py --json $(FIGURES) $(BENCH_OPTIONS) $(SECTIONS)

report:
	@PYTHONPATH=scripts python3 bench/report.py $(FIGURES)
