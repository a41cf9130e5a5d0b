# What `cmake --install` adds to the products: the static library, the man page, and the files by which
# pkg-config and CMake find the libraries. The installed tree may be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# ---- The static library ----

# One object in which only the API is global, so that no internal name can collide with a program's.
set(archive_files "")
foreach(archive ${archives})
    list(APPEND archive_files $<TARGET_FILE:${archive}>)
endforeach()
add_custom_command(OUTPUT ingot.o DEPENDS ${archives} VERBATIM
    COMMAND ${CMAKE_LINKER} -r --whole-archive ${archive_files} -o ingot.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ingot_* ingot.o)
add_library(ingot_static STATIC ${PROJECT_BINARY_DIR}/ingot.o)
set_target_properties(ingot_static PROPERTIES OUTPUT_NAME ingot LINKER_LANGUAGE C)
target_link_libraries(ingot_static INTERFACE
    ${JANSSON_LDFLAGS} ${XXHASH_LDFLAGS} ${CODECS_LDFLAGS} minizip z ${CMAKE_DL_LIBS} m -pthread)

# ---- The man page ----

set(manual "")
if(NOT CMAKE_CROSSCOMPILING) # it is made from what the command prints
    set(manual ${PROJECT_BINARY_DIR}/ingot.1)
    add_custom_command(OUTPUT ${manual} DEPENDS ingot_command cmake/manual.cmake docs/ingot.1.in VERBATIM
        COMMAND ${CMAKE_COMMAND} -DINGOT=$<TARGET_FILE:ingot_command> -DTEMPLATE=${PROJECT_SOURCE_DIR}/docs/ingot.1.in
                -DVERSION=${PROJECT_VERSION} -DOUTPUT=${manual} -P ${CMAKE_CURRENT_LIST_DIR}/manual.cmake)
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

add_custom_target(installable ALL DEPENDS ${manual})
add_dependencies(installable ingot ingot_static ingot_command ingot_onnxruntime)

install(TARGETS ingot_command ingot_onnxruntime)
install(TARGETS ingot ingot_static EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ingot TYPE INCLUDE)

# ---- find_package(ingot) ----

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package_folder})

# ---- pkg-config ----

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(JOIN " " static_flags ${JANSSON_STATIC_LDFLAGS} ${XXHASH_STATIC_LDFLAGS} ${CODECS_STATIC_LDFLAGS})
configure_file(cmake/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
