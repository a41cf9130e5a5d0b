# What the tests of the GPU back end need beyond their folders.

target_link_libraries(codegen_support PUBLIC ingot_gpu)
