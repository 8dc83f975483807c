# Builds the plugin for Clang's front end. It is a file apart from the pass plugin, which opt and lld
# load too, and they have none of Clang's symbols. scripts/setup sets LLVM and OUT.

CXXFLAGS := -std=c++17 -O1 -fPIC -fno-exceptions -DNDEBUG -isystem $(LLVM)/include -Wall -Wextra -Werror

$(OUT)/libberth_clang22.so: memcuda.cpp Makefile
	$(LLVM)/bin/clang++ $(CXXFLAGS) -shared $< -o $@

.PHONY: lint
lint:
	$(LLVM)/bin/clang-tidy --quiet *.cpp -- $(CXXFLAGS)
