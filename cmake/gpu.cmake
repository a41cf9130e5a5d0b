# The text that GPU kernels are printed from, as C strings.

# The files, one after another, as the string gpu_text_<name>.
function(ingot_gpu_text name)
    set(text "")
    foreach(path ${ARGN})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${path})
        file(READ src/${path} bytes HEX)
        string(APPEND text "${bytes}")
    endforeach()
    string(REGEX REPLACE "(..)" "0x\\1," text "${text}")
    file(CONFIGURE OUTPUT gpu_text_${name}.c CONTENT "const char gpu_text_${name}[] = {${text}0};\n")
    target_sources(ingot_gpu PRIVATE ${PROJECT_BINARY_DIR}/gpu_text_${name}.c)
endfunction()

foreach(name cuda opencl tiles thin sum_splits windows)
    ingot_gpu_text(${name} gpu/codegen/text/${name}.inc)
endforeach()
ingot_gpu_text(common gpu/codegen/text/builtins.inc kernels/fused/nest_call.h kernels/fused/prelude/lanes.h
               kernels/fused/prelude/memory.h gpu/launch/arguments.h gpu/codegen/text/common.inc)
