# Defines batchla::batchla, and batchla::batchla_static where the archive is installed (the wheel has none).
# Every path is relative to this file, so the prefix can move.

if(TARGET batchla::batchla)
  return()
endif()

get_filename_component(_batchla_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(batchla::batchla SHARED IMPORTED)
set_target_properties(batchla::batchla PROPERTIES
  IMPORTED_LOCATION "${_batchla_prefix}/lib/libbatchla.so.${batchla_VERSION_MAJOR}"
  IMPORTED_SONAME "libbatchla.so.${batchla_VERSION_MAJOR}"
  INTERFACE_INCLUDE_DIRECTORIES "${_batchla_prefix}/include")

if(EXISTS "${_batchla_prefix}/lib/libbatchla.a")
  add_library(batchla::batchla_static STATIC IMPORTED)
  set_target_properties(batchla::batchla_static PROPERTIES
    IMPORTED_LOCATION "${_batchla_prefix}/lib/libbatchla.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_batchla_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()

unset(_batchla_prefix)
