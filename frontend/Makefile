# Builds the plugins for Clang's front end. They are files apart from the pass plugin, which opt and lld
# load too, and they have none of Clang's symbols. scripts/setup sets LLVM and OUT.

CXXFLAGS := -std=c++20 -O1 -fPIC -fvisibility=hidden -fno-exceptions -DNDEBUG -Wall -Wextra -Werror \
  -isystem $(LLVM)/include -isystem ../runtime/include
BUILD := $(OUT)/build/frontend
OBJECTS := $(patsubst openacc/%.cpp,$(BUILD)/%.o,$(wildcard openacc/*.cpp))

.PHONY: all lint
all: $(OUT)/libberth_clang22.so $(OUT)/libberth_openacc22.so

$(OUT)/libberth_clang22.so: memcuda.cpp Makefile
	$(LLVM)/bin/clang++ $(CXXFLAGS) -shared $< -o $@

$(OUT)/libberth_openacc22.so: $(OBJECTS)
	$(LLVM)/bin/clang++ -shared $^ -o $@

$(BUILD)/%.o: openacc/%.cpp $(BUILD)/clang.pch
	$(LLVM)/bin/clang++ $(CXXFLAGS) -MD -MP -include-pch $(BUILD)/clang.pch -c $< -o $@

$(BUILD)/clang.pch: openacc/clang.h Makefile $(LLVM)/bin/clang++
	mkdir -p $(BUILD)
	$(LLVM)/bin/clang++ $(CXXFLAGS) -fpch-instantiate-templates -Wno-pragma-once-outside-header -x c++-header $< -o $@

-include $(OBJECTS:.o=.d)

lint: $(addsuffix .lint,$(wildcard *.cpp openacc/*.cpp))

%.lint:
	$(LLVM)/bin/clang-tidy --quiet $* -- $(CXXFLAGS)
