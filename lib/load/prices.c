/* No cluster says what its nodes cost, but a table of instance types beside it does. */
#include <strings.h>

#include "load/loader.h"

static cl_sym
type_of(cl_labels labels)
{
	cl_sym type = cl_label_value(labels, cl_sym_find("node.kubernetes.io/instance-type"));

	return type ? type : cl_label_value(labels, cl_sym_find("instance-type"));
}

/* By the label of a table, of Karpenter, or of a cloud's own node groups. */
static bool
is_spot(cl_labels labels)
{
	return CL_ANY(
		label, labels,
		cl_is_listed(cl_name(label->key),
	                     " capacity-type karpenter.sh/capacity-type "
	                     "eks.amazonaws.com/capacityType cloud.google.com/gke-provisioning "
	                     "kubernetes.azure.com/scalesetpriority ") &&
			strcasecmp(cl_name(label->value), "spot") == 0);
}

static bool
describes(const struct cl_node *offer, const struct cl_node *node)
{
	return offer->price != CL_UNSET && type_of(offer->labels) == type_of(node->labels) &&
	       is_spot(offer->labels) == is_spot(node->labels) &&
	       CL_ALL(label, offer->labels,
	              !cl_label_value(node->labels, label->key) ||
	                      cl_label_value(node->labels, label->key) == label->value);
}

void
cl_price_by_type(struct cl_model *model)
{
	CL_EACH (node, model->nodes) {
		const struct cl_offer *offer =
			model->offers.count && node->price == CL_UNSET && type_of(node->labels)
				? CL_FIND(each, model->offers, describes(&each->node, node))
				: NULL;

		if (offer)
			node->price = offer->node.price;
	}
}
