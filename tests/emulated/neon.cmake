# Stands in for the libraries that a cross build lacks. xxHash needs only its header.
add_library(PkgConfig::XXHASH INTERFACE IMPORTED)
set_target_properties(PkgConfig::XXHASH PROPERTIES INTERFACE_COMPILE_DEFINITIONS XXH_INLINE_ALL)
add_library(PkgConfig::CMOCKA INTERFACE IMPORTED)
set_target_properties(PkgConfig::CMOCKA PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR}/neon)
