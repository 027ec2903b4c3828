#include "ledger/copy.h"

static bool
is_taken(const struct cl_model *model, enum cl_kind kind, cl_sym name)
{
	cl_id id = cl_model_find(model, kind, name);

	return id != CL_NONE &&
	       !(kind == CL_KIND_NODE ? model->nodes.at[id].removed : model->jobs.at[id].removed);
}

cl_sym
cl_free_name(const cl_ledger *ledger, enum cl_kind kind, cl_sym stem, bool numbered,
             int64_t *number)
{
	cl_sym name = numbered ? 0 : stem;

	while (!name || is_taken(ledger->model, kind, name))
		name = cl_internf("%s-%lld", cl_name(stem), (long long)(*number)++);
	return name;
}

cl_taints
cl_taints_without(cl_taints taints, const char *prefix)
{
	CL_VEC(struct cl_taint) kept = { 0 };

	CL_EACH (taint, taints)
		if (!cl_starts_with(cl_name(taint->key), prefix))
			CL_PUSH(kept, *taint);
	taints = (cl_taints)CL_SHARED(kept);
	CL_VEC_FREE(kept);
	return taints;
}

struct cl_node
cl_fresh_node(const struct cl_node *like)
{
	struct cl_node node = *like;

	node.unschedulable = node.draining = node.down = false;
	node.usage = (cl_amounts){ 0 };
	node.ready = CL_UNSET;
	node.pools = cl_fresh_pools(node.pools);
	node.taints = cl_taints_without(node.taints, CL_CONDITION);
	return node;
}

bool
cl_is_of_kubernetes(const struct cl_model *model)
{
	cl_sym hostname = cl_sym_find("kubernetes.io/hostname");

	return model->node_pools.count || model->controllers.count ||
	       (model->jobs.count && model->jobs.at[0].constraints->kube) ||
	       (hostname && CL_ANY(node, model->nodes, cl_label_value(node->labels, hostname)));
}

cl_id
cl_add_job_like(cl_ledger *ledger, cl_id like, int64_t *number)
{
	cl_sym stem = cl_internf("%s-new", cl_name(cl_job_at(ledger, like)->name));
	struct cl_job job = cl_job_default(cl_free_name(ledger, CL_KIND_JOB, stem, true, number));

	cl_job_copy_request(&job, cl_job_at(ledger, like));
	job.submit = ledger->now;
	return cl_add_job(ledger, &job);
}
