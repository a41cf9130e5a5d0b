# A part that is switched off keeps its API. A file named disabled.c takes the place of its sources.

function(ingot_part folder is_on stand_in)
    if(is_on)
        # Built all the same, so that the compiler and the linters see it.
        add_library(${folder}_disabled OBJECT ${stand_in})
        return()
    endif()
    file(GLOB left_out ${ARGN})
    list(FILTER left_out EXCLUDE REGEX "/disabled.c$")
    set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)
    target_sources(ingot_${folder} PRIVATE ${stand_in})
endfunction()

ingot_part(image ${INGOT_IMAGE} src/image/disabled.c src/image/jpeg*.c src/image/png*.c src/image/webp.c src/image/tiff.c
           src/image/bmp.c src/image/pnm.c)
ingot_part(gpu ${INGOT_GPU} src/gpu/drivers/disabled.c src/gpu/devices.c src/gpu/drivers/*.c)
