# Builds the engine program and the unit tests. Neither links PostgreSQL.
#
#   NVCC=              build for the CPU alone, even where nvcc is installed
#   CUDA_ARCHS="90"    compile kernels for these GPUs only
#   CUDA_ARCHS=native  only for those of this machine; without one, build for the CPU alone
#   EMULATE=1          run the kernels on the CPU, through test/emulator
#   SANITIZE=1         add AddressSanitizer and UndefinedBehaviorSanitizer
#   SHARED=1           build unit tests as libraries, for test/together.c

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
OLDEST_CUDA := 12
NVCC_MAJOR := $(if $(NVCC),$(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\).*/\1/p'))
ifeq ($(shell [ "$(NVCC_MAJOR)" -lt $(OLDEST_CUDA) ] 2>/dev/null && echo old),old)
NO_CUDA := $(NVCC) is older than CUDA $(OLDEST_CUDA).0
override NVCC :=
endif
CUDA_ARCHS ?= 75 80 90

# Such kernels get a folder of their own, so that a later make install does not take them.
ifeq ($(CUDA_ARCHS)$(if $(NVCC),+),native+)
override CUDA_ARCHS := $(strip $(shell scripts/cuda-archs $(NVCC)))
NATIVE := -native
ifeq ($(CUDA_ARCHS),)
NO_CUDA := no GPU of compute capability 7.5 or later
override NVCC :=
NATIVE :=
endif
endif
HOST_CC ?= cc
HOST_CXX ?= c++

FLAVOR := $(if $(EMULATE),emulated,$(if $(NVCC),cuda,cpu))
BUILD := build/$(FLAVOR)$(NATIVE)$(if $(SANITIZE),-sanitized)$(if $(SHARED),-shared)
ENGINE := $(BUILD)/gpu_index_engine

# These builds check GX_ASSERT throughout. In the others, unit tests have their own copy of the core.
ASSERTING := $(EMULATE)$(SANITIZE)

PIC := $(if $(SHARED),-fPIC)
HOST_FLAGS = $(if $(ASSERTING),-DGX_ASSERTIONS) -O2 -g -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers \
	-ffp-contract=off -ftree-vectorize -fno-strict-aliasing -pthread -D_GNU_SOURCE -Isrc -Icuda -Itest -MMD -MP \
	$(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all) $(PIC)
NVCC_FLAGS = -O3 -std=c++17 -lineinfo -fmad=false -Isrc -Icuda -Itest -MMD -MP -Xcompiler -ffp-contract=off $(PIC:%=-Xcompiler %) \
	$(foreach a,$(NATIVE_ARCHS),-gencode arch=compute_$a,code=sm_$a) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

# Instructions that no later GPU has need a target of their own.
NATIVE_ARCHS = $(CUDA_ARCHS)
$(BUILD)/%/hopper.cu.o: NATIVE_ARCHS = $(CUDA_ARCHS:90=90a)

CUDA_SOURCES := $(sort $(shell find cuda -name '*.cu'))
DEVICE_SOURCES_cpu := cuda/absent.c
DEVICE_SOURCES_cuda := $(CUDA_SOURCES)
DEVICE_SOURCES_emulated := $(CUDA_SOURCES) $(wildcard test/emulator/*.cpp)
LINK_cpu = $(HOST_CC) $(HOST_FLAGS)
LINK_cuda = $(NVCC) -Xcompiler -pthread
LINK_emulated = $(HOST_CXX) $(HOST_FLAGS)

LIBRARY_SOURCES := $(CORE_SOURCES) $(filter-out %/main.c,$(wildcard src/engine/*.c)) $(DEVICE_SOURCES_$(FLAVOR))
LIBRARY_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(LIBRARY_SOURCES))
UNIT_LIBRARY := $(if $(ASSERTING),$(LIBRARY_OBJECTS),$(LIBRARY_OBJECTS:$(BUILD)/src/core/%=$(BUILD)/asserting/src/core/%))
UNIT_SUPPORT := $(patsubst %,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard test/unit/*.c)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/*_test.c))

$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) -std=gnu11 $(HOST_FLAGS) -c -o $@ $<

$(BUILD)/asserting/%.c.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) -std=gnu11 $(HOST_FLAGS) -DGX_ASSERTIONS -c -o $@ $<

$(BUILD)/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(HOST_CXX) -std=c++17 $(HOST_FLAGS) -Itest/emulator -c -o $@ $<

$(BUILD)/%.cu.o: %.cu
	@mkdir -p $(@D)
ifdef EMULATE
	$(HOST_CXX) -std=c++17 $(HOST_FLAGS) -Wno-unknown-pragmas -Itest/emulator -x c++ -c -o $@ $<
else
	$(NVCC) $(NVCC_FLAGS) -c -o $@ $<
endif

$(BUILD)/libunit.a: $(UNIT_SUPPORT)
	rm -f $@ && ar qcs $@ $^

$(ENGINE): $(BUILD)/src/engine/main.c.o $(LIBRARY_OBJECTS)
	$(LINK_$(FLAVOR)) -o $@ $^ -lm
ifeq ($(FLAVOR),cpu)
	@echo "gpu_index: $(or $(NO_CUDA),no nvcc), so this build runs on the CPU alone"
endif

$(UNIT_TESTS): %: %.c.o $(BUILD)/libunit.a $(UNIT_LIBRARY)
	$(LINK_$(FLAVOR)) $(if $(SHARED),-shared -Xlinker -Bsymbolic) -o $@ $^ -lm

$(BUILD)/test/together: $(BUILD)/test/together.c.o
	$(LINK_cpu) -o $@ $^ -ldl

$(BUILD)/bench/%: $(BUILD)/bench/%.cu.o $(BUILD)/libunit.a $(LIBRARY_OBJECTS)
	$(LINK_$(FLAVOR)) -o $@ $^ -lm

$(BUILD)/bench/%: $(BUILD)/bench/%.c.o $(BUILD)/libunit.a $(LIBRARY_OBJECTS)
	$(LINK_$(FLAVOR)) -o $@ $^ -lm

.PRECIOUS: $(BUILD)/%.cu.o $(BUILD)/%.c.o

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

.PHONY: engine unit-tests install-engine uninstall-engine
all: engine
engine: $(ENGINE)
unit-tests: $(UNIT_TESTS)

install: install-engine
install-engine: $(ENGINE) installdirs
	$(INSTALL_PROGRAM) $(ENGINE) '$(DESTDIR)$(pkglibdir)/gpu_index_engine'

uninstall: uninstall-engine
uninstall-engine:
	rm -f '$(DESTDIR)$(pkglibdir)/gpu_index_engine'

.PHONY: build-directory
build-directory:
	@echo $(BUILD)
