# Sets BERTH_EXECUTABLE, unless the project has, to the berth command that goes with these files:
# in a prefix, or in a checkout. It is not cached, since the prefix may move.

foreach(_berth_folder ../../berth ../target/release)
  get_filename_component(_berth_program "${CMAKE_CURRENT_LIST_DIR}/${_berth_folder}/berth" ABSOLUTE)
  if(NOT BERTH_EXECUTABLE AND EXISTS "${_berth_program}" AND NOT IS_DIRECTORY "${_berth_program}")
    set(BERTH_EXECUTABLE "${_berth_program}")
  endif()
endforeach()
