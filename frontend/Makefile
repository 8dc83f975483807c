# Builds the plugins for Clang's front end. They are files apart from the pass plugin, which opt and lld
# load too, and they have none of Clang's symbols. scripts/setup sets LLVM, its MAJOR version, OUT and
# COMPILER, a file that changes with the choice of LLVM.

CXXFLAGS := -std=c++20 -O1 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -DNDEBUG \
  -Wall -Wextra -Werror -isystem $(LLVM)/include -isystem ../runtime/include
MEMCUDA := $(if $(filter 22,$(MAJOR)),,clang19/)memcuda.cpp
BUILD := $(OUT)/build/frontend
# An update of the C library changes its headers, in no way that matters here.
WITH_PCH := -include-pch $(BUILD)/clang.pch -Xclang -fno-validate-pch
OBJECTS := $(patsubst openacc/%.cpp,$(BUILD)/%.o,$(wildcard openacc/*.cpp))

.PHONY: all lint
all: $(OUT)/libberth_clang$(MAJOR).so $(if $(filter 22,$(MAJOR)),$(OUT)/libberth_openacc22.so)

# As one unit, since most of the time goes into Clang's headers.
$(OUT)/libberth_clang$(MAJOR).so: $(MEMCUDA) $(wildcard openmp/*) Makefile $(COMPILER)
	$(LLVM)/bin/clang++ $(CXXFLAGS) $(addprefix -include ,$(wildcard openmp/*.cpp)) -shared $< -o $@

$(OUT)/libberth_openacc22.so: $(OBJECTS)
	$(LLVM)/bin/clang++ -shared $^ -o $@

$(BUILD)/%.o: openacc/%.cpp $(BUILD)/clang.pch
	$(LLVM)/bin/clang++ $(CXXFLAGS) -MD -MP $(WITH_PCH) -c $< -o $@

# Without -c, a Clang whose configuration has linker flags, as conda's has, would link too.
$(BUILD)/clang.pch: openacc/clang.h Makefile $(COMPILER) $(LLVM)/bin/clang++
	mkdir -p $(BUILD)
	$(LLVM)/bin/clang++ $(CXXFLAGS) -fpch-instantiate-templates -Wno-pragma-once-outside-header \
	  -c -x c++-header $< -o $@

-include $(OBJECTS:.o=.d)

lint: $(addsuffix .lint,$(MEMCUDA) $(if $(filter 22,$(MAJOR)),openacc openmp))

openacc.lint: $(BUILD)/clang.pch
	../scripts/lint-together openacc $(CXXFLAGS) $(WITH_PCH)

openmp.lint:
	../scripts/lint-together openmp $(CXXFLAGS)

%.lint:
	clang-tidy-22 --quiet $* -- $(CXXFLAGS)
