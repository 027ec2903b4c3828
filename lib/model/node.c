#include "model/node.h"

const struct cl_node cl_blank_node = { .price = CL_UNSET, .ready = CL_UNSET, .retired = CL_UNSET };

const struct cl_offer cl_blank_offer = {
	.node = { .price = CL_UNSET, .ready = CL_UNSET, .retired = CL_UNSET },
	.max_nodes = CL_UNLIMITED,
	.max_pool_nodes = CL_UNLIMITED,
};

struct cl_node
cl_node_default(cl_sym name)
{
	struct cl_node node = cl_blank_node;

	node.name = name;
	return node;
}
