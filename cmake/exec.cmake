# The folder ingot-exec, which holds what `ingot exec` loads into a program. It lies beside
# libingot_onnxruntime.so: with the command in a build and in the wheel, and otherwise among the libraries.

include(GNUInstallDirs)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(src/cli/commands/exec.c PROPERTIES COMPILE_DEFINITIONS LIBRARIES="${libraries}")

configure_file(src/cli/stand_in/sitecustomize.py ingot-exec/python/sitecustomize.py COPYONLY)

# onnxruntime-genai looks for capi/libonnxruntime.so*. The soname serves programs that open it by that name.
add_library(ingot_preload MODULE src/cli/stand_in/preload.c)
set_target_properties(ingot_preload PROPERTIES
    OUTPUT_NAME onnxruntime SUFFIX .so.ingot LIBRARY_OUTPUT_DIRECTORY ingot-exec/capi)
# Its dlopen() must end in a jump, in any kind of build.
target_compile_options(ingot_preload PRIVATE -O2 -foptimize-sibling-calls -fno-sanitize=all)
target_link_libraries(ingot_preload PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(ingot_preload PRIVATE LINKER:-soname,libonnxruntime.so)
add_dependencies(ingot_command ingot_preload)

if(SKBUILD)
    set(folder _ingot_command/ingot-exec)
    set(component COMPONENT wheel)
else()
    set(folder ${CMAKE_INSTALL_LIBDIR}/ingot-exec)
    set(component "")
endif()
install(TARGETS ingot_preload DESTINATION ${folder}/capi ${component})
install(FILES src/cli/stand_in/sitecustomize.py DESTINATION ${folder}/python ${component})
