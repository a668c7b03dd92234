# Everything in this layer is freestanding.
set(formats ../mlx5/cqe.c ../mlx4/cqe.c ../mthca/cqe.c)
ibal_layer(cqe SOURCES codes.c explain.c queue.c ring.c scatter.c shapes.c variant.c ${formats})

# On Windows, GCC spills vectors with aligned moves to a stack that it does not align for them.
if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
	target_compile_options(ibal_cqe PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
