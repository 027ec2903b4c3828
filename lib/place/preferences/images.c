/* A node that has the pod's images already, as Kubernetes' ImageLocality scores it. */
#include "place/weighted_score.h"

#define LEAST_BYTES (INT64_C(23) << 20)
#define MOST_BYTES_EACH (INT64_C(1000) << 20)

static bool
applies(const struct cl_query *query)
{
	return query->ledger->node_summary.has_images && query->job->constraints->kube &&
	       query->job->constraints->kube->images.count;
}

/* -1 if the node lacks it. */
static int64_t
size_on(const cl_ledger *ledger, cl_id node, cl_sym name)
{
	CL_EACH (image, cl_node_at(ledger, node)->images)
		if (image->name == name)
			return image->bytes;
	return -1;
}

static const struct cl_node_set *
nodes_with(cl_ledger *ledger, cl_sym name)
{
	const struct cl_node_set *known = cl_node_set_recall(ledger, CL_SET_IMAGE, name);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ledger);

	CL_EACH_BIT (node, ledger->node_summary.present->bits, ledger->words)
		if (size_on(ledger, node, name) >= 0)
			cl_bit_set(nodes, node);
	return cl_node_set_remember(ledger, CL_SET_IMAGE, name, nodes);
}

static void
split(struct cl_weighted_score *scoring)
{
	CL_EACH (name, scoring->query->job->constraints->kube->images) {
		const struct cl_node_set *nodes = nodes_with(scoring->query->ledger, *name);

		if (nodes->count)
			CL_PUSH(scoring->splitters, nodes->bits);
	}
}

static void
score(struct cl_weighted_score *scoring)
{
	cl_ledger *ledger = scoring->query->ledger;
	cl_syms images = scoring->query->job->constraints->kube->images;
	int64_t most = MOST_BYTES_EACH * (int64_t)images.count;

	CL_EACH (name, images) {
		const struct cl_node_set *nodes = nodes_with(ledger, *name);

		if (!nodes->count)
			continue;
		/* The scheduler keeps the size that the first node reports. */
		int64_t bytes = size_on(ledger, cl_bit_next(nodes->bits, ledger->words, 0), *name);
		double worth = (double)bytes *
		               ((double)nodes->count / (double)ledger->node_summary.present->count);

		CL_EACH (candidate, scoring->candidates)
			if (cl_bit(nodes->bits, candidate->node))
				candidate->raw += (int64_t)CL_MIN(worth, (double)most);
	}
	CL_EACH (candidate, scoring->candidates)
		candidate->raw = 100 *
		                 (CL_MIN(CL_MAX(candidate->raw, LEAST_BYTES), most) - LEAST_BYTES) /
		                 (most - LEAST_BYTES);
}

const struct cl_preference cl_images_preference = {
	.plugin = CL_SCORE_IMAGES, .applies = applies, .split = split, .score = score
};
