ibal_layer(mlx INCLUDES .. ../cqe ../verbs SOURCES
	direct.c receive.c send.c ../mlx5/adapter.c ../mlx5/post.c ../mlx4/adapter.c ../mlx4/post.c)
