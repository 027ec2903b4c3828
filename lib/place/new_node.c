#include "place/new_node.h"

#include "rules/verify.h"

/* Kubernetes' static pods are owned by their node, and go to no other. */
static bool
is_static(const struct cl_job *job)
{
	return cl_starts_with(cl_name(job->lifecycle->kube_owner), "Node/");
}

/* Daemons with no controller are the same one if all but their node is. */
static uint64_t
identity_of(const struct cl_job *job)
{
	uint64_t parts[3] = { cl_pair(job->lifecycle->kube_owner, job->owner->namespace) };

	if (!job->lifecycle->kube_owner) {
		parts[1] = cl_pair(job->request->id, job->owner->id);
		parts[2] = (uintptr_t)job->constraints->tolerate.at;
		CL_EACH (selector, job->constraints->require)
			for (size_t i = 0; *selector && i < (*selector)->all.count; i++) {
				const struct cl_requirement *need = &(*selector)->all.at[i];

				if (!cl_is_pseudo_label(need->key))
					parts[2] = 31 * parts[2] + cl_pair(need->key, need->op) +
					           (uintptr_t)need->values.at;
			}
	}
	return (uintptr_t)cl_share(parts, sizeof(parts));
}

/* A node runs each daemon once, so alike ones on one node are different daemons. */
static uint64_t
occurrence_of(const cl_ledger *ledger, cl_id id, struct cl_map *on_nodes, uint64_t identity)
{
	const struct cl_alloc *alloc = cl_alloc_at(ledger, ledger->first_alloc.at[id]);
	const uint64_t place[] = { identity, alloc ? alloc->node : CL_NONE };

	if (!alloc || cl_job_at(ledger, id)->lifecycle->kube_owner)
		return 0;
	return (*cl_map_put(on_nodes, (uintptr_t)cl_share(place, sizeof(place))))++;
}

static bool
went_down_with_node(const cl_ledger *ledger, const struct cl_job *job)
{
	return job->placement && job->placement->count &&
	       cl_node_at(ledger, job->placement->at[0].node)->down;
}

/* In input order. Only after a failure does it look through all that a replay has left behind. */
static cl_id_vec
live_daemons(cl_ledger *ledger)
{
	const struct cl_model *model = ledger->model;
	cl_ids queue = cl_queue(ledger);
	cl_id_vec daemons = { 0 };

	CL_EACH (job, queue)
		if (cl_job_at(ledger, *job)->constraints->daemon)
			CL_PUSH(daemons, *job);
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && cl_job_at(ledger, alloc->job)->constraints->daemon)
			CL_PUSH(daemons, alloc->job);
	if (CL_ANY(node, model->nodes, node->down && !node->removed))
		CL_EACH (job, model->jobs)
			if (job->constraints->daemon && !job->removed &&
			    went_down_with_node(ledger, job))
				CL_PUSH(daemons, (cl_id)(job - model->jobs.at));
	cl_sort_ids(&daemons);
	return daemons;
}

/* Kubernetes replaces the node affinity of a DaemonSet's pods, so only the controller has it. */
static void
list_daemon_sets(struct cl_outfit *outfit, cl_ids live)
{
	const struct cl_model *model = outfit->ledger->model;
	struct cl_map patterns = { 0 };

	CL_EACH (id, live) {
		const struct cl_lifecycle *its = model->jobs.at[*id].lifecycle;
		cl_id set = cl_model_find(model, CL_KIND_CONTROLLER, its->controller);
		uint64_t *pattern = cl_map_put(&patterns, its->controller);

		if (set != CL_NONE &&
		    (!*pattern ||
		     (its->revision == model->controllers.at[set].revision &&
		      its->revision != model->jobs.at[*pattern - 1].lifecycle->revision)))
			*pattern = *id + 1;
	}
	CL_EACH (set, model->controllers) {
		struct cl_daemon daemon = { (cl_id)(*cl_map_put(&patterns, set->name) - 1),
			                    set->name, set->require };

		if (set->type != CL_DAEMON_SET)
			continue;
		if (!daemon.require.count && daemon.job != CL_NONE)
			daemon.require = model->jobs.at[daemon.job].constraints->require;
		CL_PUSH(outfit->daemons, daemon);
	}
	cl_map_free(&patterns);
}

static bool
is_of_daemon_set(const struct cl_model *model, const struct cl_job *job)
{
	cl_id set = cl_model_find(model, CL_KIND_CONTROLLER, job->lifecycle->controller);

	return set != CL_NONE && model->controllers.at[set].type == CL_DAEMON_SET;
}

static bool
is_on(const cl_ledger *ledger, cl_id id, cl_id node)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return node != CL_NONE &&
	       (cl_alloc_on(ledger, id, node, false) ||
	        (went_down_with_node(ledger, job) && job->placement->at[0].node == node));
}

static void
list_other_daemons(struct cl_outfit *outfit, cl_ids live, cl_id like)
{
	const cl_ledger *ledger = outfit->ledger;
	struct cl_map seen = { 0 }, on_nodes = { 0 };

	CL_EACH (id, live) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (is_of_daemon_set(ledger->model, job) ||
		    (like != CL_NONE && !is_on(ledger, *id, like)))
			continue;
		uint64_t identity = identity_of(job), *known = cl_map_put(&seen, identity);

		if (is_static(job) || occurrence_of(ledger, *id, &on_nodes, identity) >= *known) {
			CL_PUSH(outfit->daemons,
			        (struct cl_daemon){ *id, job->name, job->constraints->require });
			++*known;
		}
	}
	cl_map_free(&seen);
	cl_map_free(&on_nodes);
}

static void
find_own_keys(struct cl_outfit *outfit)
{
	const struct cl_model *model = outfit->ledger->model;
	struct cl_map seen = { 0 };

	if (cl_is_of_kubernetes(model)) {
		CL_PUSH(outfit->own_keys, cl_intern("kubernetes.io/hostname"));
		++*cl_map_put(&seen, outfit->own_keys.at[0]);
	}
	CL_EACH (node, model->nodes)
		CL_EACH (label, node->labels)
			if (!node->removed && !(*cl_map_put(&seen, label->key))++ &&
			    (strstr(cl_name(label->key), "hostname") ||
			     (label->value == node->name && strstr(cl_name(label->key), "host"))))
				CL_PUSH(outfit->own_keys, label->key);
	cl_map_free(&seen);
}

void
cl_outfit_open(struct cl_outfit *outfit, cl_ledger *ledger, cl_id like)
{
	cl_id_vec live = live_daemons(ledger);

	*outfit = (struct cl_outfit){ .ledger = ledger };
	list_daemon_sets(outfit, CL_IDS(live));
	list_other_daemons(outfit, CL_IDS(live), like);
	find_own_keys(outfit);
	free(live.at);
}

void
cl_outfit_close(struct cl_outfit *outfit)
{
	CL_FREE_ALL(outfit->daemons.at, outfit->own_keys.at);
}

/* A daemon's pod names its own node, which says nothing of where the daemon runs. */
static const struct cl_selector *
without_names(const struct cl_selector *selector)
{
	CL_VEC(struct cl_requirement) kept = { 0 };

	for (size_t i = 0; selector && i < selector->all.count; i++)
		if (!cl_is_pseudo_label(selector->all.at[i].key))
			CL_PUSH(kept, selector->all.at[i]);
	selector = cl_selector_share(kept.at, kept.count);
	free(kept.at);
	return selector;
}

static bool
is_selected(const struct cl_daemon *daemon, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	return !daemon->require.count ||
	       CL_ANY(selector, daemon->require, cl_selects(without_names(*selector), &subject));
}

static bool
would_land(const cl_ledger *ledger, const struct cl_daemon *daemon, const struct cl_node *node,
           cl_id like)
{
	const struct cl_job *job = cl_job_at(ledger, daemon->job);

	if (is_static(job))
		return is_on(ledger, daemon->job, like);
	return is_selected(daemon, node) &&
	       CL_ALL(taint, node->taints,
	              taint->effect == CL_PREFER_NO_SCHEDULE ||
	                      cl_tolerates(job->constraints->tolerate, taint));
}

cl_id_vec
cl_daemons_for(const struct cl_outfit *outfit, const struct cl_node *node, cl_id like)
{
	cl_id_vec jobs = { 0 };

	CL_EACH (daemon, outfit->daemons)
		if (daemon->job != CL_NONE && would_land(outfit->ledger, daemon, node, like))
			CL_PUSH(jobs, daemon->job);
	return jobs;
}

static cl_amounts
plus(cl_amounts sum, size_t resource, cl_qty value)
{
	return cl_amounts_with(
		sum, resource,
		(cl_qty)CL_MIN((cl_sum)cl_amount_or(sum, resource, 0) + value, INT64_MAX));
}

cl_amounts
cl_daemon_requests(const cl_ledger *ledger, cl_ids daemons)
{
	cl_amounts sum = { 0 };

	CL_EACH (id, daemons) {
		const struct cl_request *request = cl_job_at(ledger, *id)->request;

		CL_EACH (amount, request->requests)
			sum = plus(sum, amount->resource, amount->value);
		CL_EACH (amount, request->node_requests)
			sum = plus(sum, amount->resource, amount->value);
		if (!cl_amount_or(request->requests, CL_PODS, 0))
			sum = plus(sum, CL_PODS, CL_UNIT);
	}
	return sum;
}

struct cl_node
cl_node_of_offer(const struct cl_outfit *outfit, const struct cl_offer *offer)
{
	struct cl_node node = offer->node;

	node.offer = node.name;
	if (!offer->overhead.count)
		return node;
	cl_id_vec daemons = cl_daemons_for(outfit, &node, CL_NONE);
	cl_amounts taken = cl_daemon_requests(outfit->ledger, CL_IDS(daemons));

	CL_EACH (amount, offer->node.capacity) {
		cl_qty unseen = cl_amount_or(offer->overhead, amount->resource, 0) -
		                cl_amount_or(taken, amount->resource, 0);

		node.capacity = cl_amounts_with(node.capacity, amount->resource,
		                                CL_MAX(amount->value - CL_MAX(unseen, 0), 0));
	}
	free(daemons.at);
	return node;
}

struct cl_node
cl_named_node(const struct cl_outfit *outfit, struct cl_node node, cl_sym name)
{
	cl_labels labels = node.labels;

	CL_EACH (label, labels)
		if (label->value == node.name && strstr(cl_name(label->key), "host"))
			node.labels = cl_labels_with(node.labels, label->key, name);
	CL_EACH (key, outfit->own_keys)
		node.labels = cl_labels_with(node.labels, *key, name);
	node.name = name;
	return node;
}

/* It keeps the pattern's selectors, by which a later run tells which daemon it is. */
static struct cl_job
daemon_like(const struct cl_job *pattern, cl_sym name, cl_sym node)
{
	struct cl_constraints constraints = *pattern->constraints;
	struct cl_lifecycle lifecycle = *pattern->lifecycle;
	struct cl_job job = cl_job_default(name);
	CL_VEC(const struct cl_selector *) require = { 0 };

	CL_EACH (selector, constraints.require)
		CL_PUSH(require, without_names(*selector));
	if (is_static(pattern) || CL_ANY(selector, require, !*selector || !(*selector)->all.count))
		require.count = 0;
	constraints.require = (cl_selectors)CL_SHARED(require);
	if (constraints.kube && constraints.kube->names_nodes) {
		struct cl_kube_pod pod = *constraints.kube;

		pod.named_nodes = cl_syms_with((cl_syms){ 0 }, node);
		constraints.kube = cl_share(&pod, sizeof(pod));
	}
	if (is_static(pattern))
		lifecycle.kube_owner = cl_internf("Node/%s", cl_name(node));
	job.constraints = cl_constraints_share(constraints);
	job.lifecycle = cl_lifecycle_share(lifecycle);
	job.request = pattern->request;
	job.owner = pattern->owner;
	job.priority = pattern->priority;
	free(require.at);
	return job;
}

/* A daemon that a rule refuses may yet take the node from others, so no answer about it is yes. */
void
cl_start_daemon(cl_ledger *ledger, const struct cl_job *pattern, cl_sym name, cl_id node)
{
	struct cl_placement_entry entry = { .node = node, .tasks = 1, .end = CL_UNSET, .slot = -1 };
	struct cl_node given = *cl_node_at(ledger, node), open = given;
	struct cl_job job = daemon_like(pattern, name, given.name);
	bool is_closed = given.ready > ledger->now || given.unschedulable;
	struct cl_text why = { 0 };

	open.ready = CL_UNSET;
	open.unschedulable = false;
	if (is_closed)
		cl_set_node(ledger, node, &open);
	cl_mark mark = cl_trial(ledger);
	cl_id id = cl_add_job(ledger, &job);
	bool runs = cl_take_checked(ledger, id, cl_placement_new(ledger->model, &entry, 1),
	                            cl_window_now(ledger, id), &why);

	if (runs) {
		cl_edit_job(ledger, id)->state = CL_RUNNING;
		cl_queue_changed(ledger, id);
	} else {
		given.unmodelled = cl_syms_with(given.unmodelled,
		                                cl_internf("its daemon %s cannot start: %s",
		                                           cl_name(name), cl_text_string(&why)));
	}
	(runs ? cl_keep : cl_rollback)(ledger, mark);
	if (is_closed || !runs)
		cl_set_node(ledger, node, &given);
	cl_text_free(&why);
}

/* A pod is named after its DaemonSet, and any other daemon after the job that it copies. */
static cl_sym
name_on(const cl_ledger *ledger, const struct cl_job *pattern, cl_sym node)
{
	const char *owner = cl_name(pattern->lifecycle->kube_owner);
	cl_sym stem = cl_starts_with(owner, "DaemonSet/")
	                      ? cl_internf("%s%s-%s", cl_name(pattern->owner->namespace),
	                                   strchr(owner, '/'), cl_name(node))
	                      : cl_internf("%s-%s", cl_name(pattern->name), cl_name(node));

	return cl_free_name(ledger, CL_KIND_JOB, stem, false, &(int64_t){ 1 });
}

cl_id
cl_add_new_node(const struct cl_outfit *outfit, struct cl_node node, cl_sym name, cl_id like)
{
	cl_ledger *ledger = outfit->ledger;

	node = cl_named_node(outfit, node, name);
	/* Where a copy's original has no pod of a DaemonSet, the copy has none either. */
	CL_EACH (daemon, outfit->daemons)
		if (daemon->job == CL_NONE && like == CL_NONE && is_selected(daemon, &node))
			node.unmodelled = cl_syms_with(
				node.unmodelled,
				cl_internf("%s, which has no pod to copy", cl_name(daemon->name)));
	cl_id id = cl_add_node(ledger, &node);

	if (id == CL_NONE)
		return id;
	cl_id_vec daemons = cl_daemons_for(outfit, &node, like);

	CL_EACH (job, daemons)
		cl_start_daemon(ledger, cl_job_at(ledger, *job),
		                name_on(ledger, cl_job_at(ledger, *job), name), id);
	free(daemons.at);
	return id;
}
