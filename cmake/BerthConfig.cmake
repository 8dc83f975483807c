# find_package(Berth) gives Berth::Offload, which builds a target's OpenMP offload code with Berth
# under plain Clang 22. BERTH_OPTIONS holds options for `berth flags`.

set(BERTH_OPTIONS "" CACHE STRING "Options for Berth, such as --offload-arch=sm_90")
find_program(BERTH_EXECUTABLE berth HINTS "${CMAKE_CURRENT_LIST_DIR}/../target/release")

# Tells find_package why Berth cannot be used.
macro(_berth_not_found message)
  set(Berth_FOUND FALSE)
  set(Berth_NOT_FOUND_MESSAGE "${message}")
endmacro()

# Each word stays whole and in its place: CMake would otherwise drop the ones that repeat.
function(_berth_flags step result)
  separate_arguments(options UNIX_COMMAND "${BERTH_OPTIONS}")
  execute_process(
    COMMAND "${BERTH_EXECUTABLE}" flags ${step} ${options}
    OUTPUT_VARIABLE flags ERROR_VARIABLE error RESULT_VARIABLE status
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${error}")
  endif()
  set(${result} "SHELL:${flags}" PARENT_SCOPE)
endfunction()

if(NOT BERTH_EXECUTABLE)
  _berth_not_found("Berth is not built; run its scripts/setup")
  return()
endif()

foreach(lang C CXX)
  set(_berth_compiler
      "${CMAKE_${lang}_COMPILER_ID} ${CMAKE_${lang}_COMPILER_VERSION}")
  if(CMAKE_${lang}_COMPILER_LOADED AND NOT _berth_compiler MATCHES "^Clang 22\\.")
    _berth_not_found("Berth needs Clang 22, not ${_berth_compiler}: set CMAKE_${lang}_COMPILER")
    return()
  endif()
endforeach()

if(NOT TARGET Berth::Offload)
  _berth_flags(--compile _berth_compile)
  _berth_flags(--link _berth_link)
  add_library(Berth::Offload INTERFACE IMPORTED)
  set_target_properties(Berth::Offload PROPERTIES
    INTERFACE_COMPILE_OPTIONS "${_berth_compile}"
    INTERFACE_LINK_OPTIONS "${_berth_link}")
endif()
