# find_package(Berth) gives Berth::Offload and Berth::OpenACC, which build a target's OpenMP or
# OpenACC with Berth, and berth_cuda(TARGET) for its .cu files. The compiler is berth-cc, or a Clang
# that Berth has a plugin for. BERTH_OPTIONS holds options for `berth flags`.

cmake_policy(VERSION 3.18...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/BerthProgram.cmake")
set(BERTH_OPTIONS "" CACHE STRING "Options for Berth, such as --offload-arch=sm_90")

# Tells find_package why Berth cannot be used, and leaves this file.
macro(_berth_give_up)
  set(Berth_FOUND FALSE)
  set(Berth_NOT_FOUND_MESSAGE "${_berth_error}")
  return()
endmacro()

# Sets _berth_clang to the Clang behind the project's compilers, _berth_is_driver if they are
# berth-cc and berth-c++, and _berth_error if they will not do.
function(_berth_check_compilers)
  get_filename_component(home "${BERTH_EXECUTABLE}" REALPATH)
  get_filename_component(home "${home}" DIRECTORY)
  string(REGEX REPLACE "[][*?]" "[\\0]" home "${home}")
  file(GLOB majors "${home}/libberth_llvm*.so")
  list(TRANSFORM majors REPLACE "^.*llvm([0-9]+)\\.so$" "\\1")
  list(SORT majors ORDER DESCENDING)
  list(JOIN majors " or " wanted)
  set(error "Berth needs C or CXX among the project's languages")
  set(kinds "")
  foreach(lang C CXX)
    if(NOT CMAKE_${lang}_COMPILER_LOADED)
      continue()
    endif()
    set(name "${CMAKE_${lang}_COMPILER_ID} ${CMAKE_${lang}_COMPILER_VERSION}")
    if(NOT name MATCHES "^Clang ([0-9]+)\\." OR NOT CMAKE_MATCH_1 IN_LIST majors)
      set(error "Berth needs Clang ${wanted}, not ${name}: set CMAKE_${lang}_COMPILER to that, or \
to berth-cc or berth-c++, in a new build folder")
      break()
    endif()
    # The compiler may be a wrapper, such as mpicc.
    separate_arguments(compiler UNIX_COMMAND "${CMAKE_${lang}_COMPILER_ARG1}")
    list(PREPEND compiler "${CMAKE_${lang}_COMPILER}")
    execute_process(COMMAND ${compiler} --version OUTPUT_VARIABLE version)
    execute_process(COMMAND ${compiler} -print-prog-name=clang
                    OUTPUT_VARIABLE clang OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(is_driver FALSE)
    if(version MATCHES "\nBerth ")
      set(is_driver TRUE)
      string(PREPEND name "Berth on ")
    endif()
    list(APPEND kinds "${name}")
    list(REMOVE_DUPLICATES kinds)
    set(error "")
    if(NOT kinds STREQUAL name)
      list(JOIN kinds " and " kinds)
      set(error "Berth needs C and C++ compilers of one kind, not ${kinds}: set CMAKE_C_COMPILER \
and CMAKE_CXX_COMPILER, in a new build folder")
    endif()
  endforeach()
  set(_berth_clang "${clang}" PARENT_SCOPE)
  set(_berth_is_driver "${is_driver}" PARENT_SCOPE)
  set(_berth_error "${error}" PARENT_SCOPE)
endfunction()

# Sets `result` to the flags for `request`, and _berth_error if Berth refuses it. The driver adds
# them itself, and needs only `switches`. SHELL: keeps CMake from dropping the words that repeat.
function(_berth_flags request switches result)
  separate_arguments(arguments UNIX_COMMAND "${request} ${BERTH_OPTIONS}")
  execute_process(
    COMMAND "${BERTH_EXECUTABLE}" flags "--berth-clang=${_berth_clang}" ${arguments}
    OUTPUT_VARIABLE flags ERROR_VARIABLE error RESULT_VARIABLE status
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(_berth_is_driver)
    string(REGEX REPLACE "(--offload-arch|--cuda-path) +" "\\1=" options "${BERTH_OPTIONS}")
    set(flags "${switches} ${options}")
  endif()
  set(_berth_error "" PARENT_SCOPE)
  if(NOT status EQUAL 0)
    set(_berth_error "berth flags failed (${status}): ${error}" PARENT_SCOPE)
  endif()
  string(REPLACE ">" "$<ANGLE-R>" flags "${flags}")
  set(${result} "SHELL:${flags}" PARENT_SCOPE)
endfunction()

# Adds the targets. One that links both gets one set of flags, for the two languages together.
function(_berth_add_targets)
  set(is_c "$<COMPILE_LANGUAGE:C,CXX>")
  set(has_openmp "$<BOOL:$<TARGET_PROPERTY:BERTH_OPENMP>>")
  set(has_openacc "$<BOOL:$<TARGET_PROPERTY:BERTH_OPENACC>>")
  add_library(Berth::Offload INTERFACE IMPORTED)
  set_target_properties(Berth::Offload PROPERTIES
    INTERFACE_BERTH_OPENMP TRUE COMPATIBLE_INTERFACE_BOOL BERTH_OPENMP
    INTERFACE_COMPILE_OPTIONS "$<$<AND:${is_c},$<NOT:${has_openacc}>>:${_berth_openmp}>"
    INTERFACE_LINK_OPTIONS "${_berth_link}")
  if(Berth_OpenACC_FOUND)
    add_library(Berth::OpenACC INTERFACE IMPORTED)
    set_target_properties(Berth::OpenACC PROPERTIES
      INTERFACE_BERTH_OPENACC TRUE COMPATIBLE_INTERFACE_BOOL BERTH_OPENACC
      INTERFACE_COMPILE_OPTIONS "$<$<AND:${is_c},$<NOT:${has_openmp}>>:${_berth_openacc}>;\
$<$<AND:${is_c},${has_openmp}>:${_berth_both}>"
      INTERFACE_LINK_OPTIONS "${_berth_link}")
  endif()
endfunction()

# Builds the .cu files that a target has by now, with the C++ compiler, and links the CUDA runtime.
function(berth_cuda target)
  get_property(error GLOBAL PROPERTY BERTH_CUDA_ERROR)
  get_property(compile GLOBAL PROPERTY BERTH_CUDA_COMPILE)
  get_property(link GLOBAL PROPERTY BERTH_CUDA_LINK)
  if(error)
    message(FATAL_ERROR "${error}")
  elseif(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "berth_cuda needs CXX among the project's languages")
  endif()
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  string(REGEX REPLACE "^SHELL:" "" compile "${compile}")
  separate_arguments(compile UNIX_COMMAND "${compile}")
  foreach(source IN LISTS sources)
    get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${folder}")
    get_property(is_done SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY BERTH_CUDA)
    if(NOT is_done)
      set_source_files_properties("${source}" TARGET_DIRECTORY ${target}
                                  PROPERTIES LANGUAGE CXX BERTH_CUDA TRUE)
      set_property(SOURCE "${source}" TARGET_DIRECTORY ${target}
                   APPEND PROPERTY COMPILE_OPTIONS -xcuda ${compile})
    endif()
  endforeach()
  get_target_property(kind ${target} TYPE)
  if(kind MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    target_link_options(${target} INTERFACE "${link}")
  else()
    target_link_options(${target} PRIVATE "${link}")
  endif()
endfunction()

if(NOT BERTH_EXECUTABLE)
  set(_berth_error "Berth is not built; run its scripts/setup")
  _berth_give_up()
endif()
_berth_check_compilers()
if(NOT _berth_error)
  _berth_flags(--compile -fopenmp _berth_openmp)
endif()
if(_berth_error)
  _berth_give_up()
endif()
_berth_flags(--link -fopenmp _berth_link)
set(_berth_OpenMP_error "")

_berth_flags("--compile --openacc" -fopenacc _berth_openacc)
_berth_flags("--compile --openacc --openmp" "-fopenacc -fopenmp" _berth_both)
set(_berth_OpenACC_error "${_berth_error}")

_berth_flags("--compile --cuda" "" _berth_cuda_compile)
_berth_flags("--link --cuda" "" _berth_cuda_link)
set(_berth_CUDA_error "${_berth_error}")
set_property(GLOBAL PROPERTY BERTH_CUDA_ERROR "${_berth_error}")
set_property(GLOBAL PROPERTY BERTH_CUDA_COMPILE "${_berth_cuda_compile}")
set_property(GLOBAL PROPERTY BERTH_CUDA_LINK "${_berth_cuda_link}")

foreach(_berth_part OpenMP OpenACC CUDA ${Berth_FIND_COMPONENTS})
  set(_berth_error "${_berth_${_berth_part}_error}")
  if(NOT DEFINED _berth_${_berth_part}_error)
    set(_berth_error "Berth's components are OpenMP, OpenACC and CUDA, not ${_berth_part}")
  endif()
  string(COMPARE EQUAL "${_berth_error}" "" Berth_${_berth_part}_FOUND)
  if(_berth_error AND Berth_FIND_REQUIRED_${_berth_part})
    _berth_give_up()
  endif()
endforeach()

if(NOT TARGET Berth::Offload)
  _berth_add_targets()
endif()
# Another Berth may need other flags.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${BERTH_EXECUTABLE}")
