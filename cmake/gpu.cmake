# The text that GPU kernels are printed from, as C strings.

foreach(name cuda opencl tiles thin sum_splits windows splice)
    ingot_embed_text(gpu gpu_text_${name} gpu/codegen/text/${name}.inc)
endforeach()
ingot_embed_text(gpu gpu_text_common gpu/codegen/text/builtins.inc kernels/fused/nest_call.h
                 kernels/fused/prelude/lanes.h kernels/fused/prelude/memory.h gpu/launch/arguments.h gpu/codegen/text/common.inc)
