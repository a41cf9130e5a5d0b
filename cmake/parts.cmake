# A part that is switched off keeps its API. A file of src/switched_off/ takes the place of its sources.

function(ingot_part folder is_on)
    if(is_on)
        # Built all the same, so that the compiler and the linters see it.
        add_library(${folder}_switched_off OBJECT src/switched_off/${folder}.c)
        return()
    endif()
    file(GLOB left_out ${ARGN})
    set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)
    target_sources(ingot_${folder} PRIVATE src/switched_off/${folder}.c)
endfunction()

ingot_part(image ${INGOT_IMAGE} src/image/jpeg*.c src/image/png*.c src/image/webp.c src/image/tiff.c
           src/image/bmp.c src/image/pnm.c)
ingot_part(gpu ${INGOT_GPU} src/gpu/*.c)
