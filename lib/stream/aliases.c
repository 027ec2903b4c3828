/* Replaces short names by long ones, wherever a node label or a resource is named. */
#include "stream/kinds.h"
#include "stream/read.h"

struct resolver {
	struct cl_model *model;
	struct cl_error *err;
	bool failed;
	struct cl_arena scratch;
	/* Shared parts that were done already, by id. */
	CL_VEC(const struct cl_request *) sizes;
	CL_VEC(const struct cl_constraints *) constraints;
	CL_VEC(const struct cl_lifecycle *) lifecycle;
};

/* Points copy at a writable copy of a list's items. SHARE puts it back. */
#define COPY(resolver, list)                                                                       \
	cl_arena_copy(&(resolver)->scratch, (list).at, (list).count * sizeof(*(list).at))
#define SHARE(list, copy) ((list).at = cl_share(copy, (list).count * sizeof(*(list).at)))

static void
alias_name(const struct resolver *resolver, cl_sym *name)
{
	*name = cl_model_alias(resolver->model, *name);
}

static void
alias_selector(const struct resolver *resolver, const struct cl_selector **selector)
{
	if (*selector)
		*selector = cl_selector_resolve(*selector, resolver->model->cluster.aliases);
}

static void
alias_selectors(struct resolver *resolver, cl_selectors *list)
{
	const struct cl_selector **copy = COPY(resolver, *list);

	for (size_t i = 0; i < list->count; i++)
		alias_selector(resolver, &copy[i]);
	SHARE(*list, copy);
}

static void
alias_resource(struct resolver *resolver, size_t *resource)
{
	cl_sym full = cl_label_value(resolver->model->cluster.aliases,
	                             cl_sym_find(cl_resource_name(*resource)));
	cl_id id;

	if (full && cl_resource_add(cl_name(full), &id, resolver->err) < 0)
		resolver->failed = true;
	else if (full)
		*resource = id;
}

static void
alias_amounts(struct resolver *resolver, cl_amounts *amounts)
{
	struct cl_amount *copy = COPY(resolver, *amounts);
	size_t count = 0;

	for (size_t i = 0; i < amounts->count; i++)
		alias_resource(resolver, &copy[i].resource);

	cl_amounts sorted = cl_amounts_share(copy, amounts->count);

	CL_EACH (amount, sorted) {
		if (count == 0 || copy[count - 1].resource != amount->resource) {
			copy[count++] = *amount;
		} else if (copy[count - 1].value != amount->value) {
			cl_error_set(resolver->err,
			             "%s has one amount under that name and another under an alias",
			             cl_resource_name(amount->resource));
			resolver->failed = true;
		}
	}
	*amounts = count == sorted.count ? sorted : cl_amounts_share(copy, count);
}

/* A label that the node also has under the long name stays as it is. */
static void
alias_labels(struct resolver *resolver, cl_labels *labels)
{
	cl_labels given = *labels;

	CL_EACH (label, given) {
		cl_sym full = cl_model_alias(resolver->model, label->key);

		if (full != label->key && !cl_label_value(*labels, full))
			*labels = cl_labels_with(cl_labels_with(*labels, label->key, 0), full,
			                         label->value);
	}
}

static void
alias_node(struct resolver *resolver, struct cl_node *node)
{
	struct cl_device *devices = COPY(resolver, node->devices);

	alias_amounts(resolver, &node->capacity);
	alias_amounts(resolver, &node->usage);
	alias_labels(resolver, &node->labels);
	for (size_t i = 0; i < node->devices.count; i++)
		alias_resource(resolver, &devices[i].resource);
	SHARE(node->devices, devices);
}

static void
alias_pool(struct resolver *resolver, struct cl_device_pool *pool)
{
	struct cl_pool_device *devices = COPY(resolver, pool->devices);

	alias_selectors(resolver, &pool->nodes);
	for (size_t i = 0; i < pool->devices.count; i++)
		alias_selectors(resolver, &devices[i].nodes);
	SHARE(pool->devices, devices);
}

static const struct cl_request *
alias_request(struct resolver *resolver, struct cl_request request)
{
	struct cl_volume_claim *volumes = COPY(resolver, request.volumes);

	for (size_t i = 0; i < request.volumes.count; i++)
		alias_selectors(resolver, &volumes[i].provision);
	SHARE(request.volumes, volumes);
	alias_amounts(resolver, &request.requests);
	alias_amounts(resolver, &request.node_requests);
	alias_amounts(resolver, &request.charges);
	alias_amounts(resolver, &request.counted);
	return cl_request_share(request);
}

static void
alias_affinities(struct resolver *resolver, cl_affinities *list, bool matches_nodes)
{
	struct cl_affinity *copy = COPY(resolver, *list);

	for (size_t i = 0; i < list->count; i++) {
		if (matches_nodes)
			alias_selector(resolver, &copy[i].match);
		alias_name(resolver, &copy[i].by);
	}
	SHARE(*list, copy);
}

static const struct cl_constraints *
alias_constraints(struct resolver *resolver, struct cl_constraints constraints)
{
	struct cl_spread *spread = COPY(resolver, constraints.spread);
	struct cl_speed *speeds = COPY(resolver, constraints.speeds);

	alias_selectors(resolver, &constraints.require);
	for (size_t i = 0; i < constraints.spread.count; i++)
		alias_name(resolver, &spread[i].by);
	for (size_t i = 0; i < constraints.speeds.count; i++)
		alias_selector(resolver, &speeds[i].match);
	SHARE(constraints.spread, spread);
	SHARE(constraints.speeds, speeds);
	alias_affinities(resolver, &constraints.prefer, true);
	alias_affinities(resolver, &constraints.near, false);
	alias_affinities(resolver, &constraints.apart, false);
	alias_name(resolver, &constraints.within);
	alias_name(resolver, &constraints.prefer_within);
	return cl_constraints_share(constraints);
}

static const struct cl_lifecycle *
alias_lifecycle(struct resolver *resolver, struct cl_lifecycle lifecycle)
{
	struct cl_slowdown *slowdown = COPY(resolver, lifecycle.slowdown);

	for (size_t i = 0; i < lifecycle.slowdown.count; i++)
		slowdown[i].label = cl_model_alias(resolver->model, (cl_sym)slowdown[i].label);
	SHARE(lifecycle.slowdown, slowdown);
	alias_amounts(resolver, &lifecycle.limits);
	alias_amounts(resolver, &lifecycle.usage);
	return cl_lifecycle_share(lifecycle);
}

#define ALIAS_ONCE(done, part, alias)                                                              \
	do {                                                                                       \
		CL_EXTEND(done, (size_t)(part)->id + 1);                                           \
		if (!(done).at[(part)->id])                                                        \
			(done).at[(part)->id] = alias(resolver, *(part));                          \
		(part) = (done).at[(part)->id];                                                    \
	} while (0)

static void
alias_job(struct resolver *resolver, struct cl_job *job)
{
	ALIAS_ONCE(resolver->sizes, job->request, alias_request);
	ALIAS_ONCE(resolver->constraints, job->constraints, alias_constraints);
	ALIAS_ONCE(resolver->lifecycle, job->lifecycle, alias_lifecycle);
}

static void
alias_quota(struct resolver *resolver, struct cl_quota *quota)
{
	alias_amounts(resolver, &quota->quota.listed);
	alias_amounts(resolver, &quota->borrow.listed);
	alias_amounts(resolver, &quota->lend.listed);
}

static void
alias_tenant(struct resolver *resolver, struct cl_tenant *tenant)
{
	struct cl_flavor *flavors = COPY(resolver, tenant->flavors);

	alias_quota(resolver, &tenant->quota);
	alias_amounts(resolver, &tenant->history);
	alias_amounts(resolver, &tenant->guarantee);
	for (size_t i = 0; i < tenant->flavors.count; i++) {
		alias_selector(resolver, &flavors[i].nodes);
		alias_quota(resolver, &flavors[i].quota);
		flavors[i].levels = (cl_syms){ 0 };
		CL_EACH (level, tenant->flavors.at[i].levels)
			flavors[i].levels = cl_syms_with(flavors[i].levels,
			                                 cl_model_alias(resolver->model, *level));
	}
	if (tenant->flavors.count)
		tenant->flavors.at = cl_arena_copy(&resolver->model->arena, flavors,
		                                   tenant->flavors.count * sizeof(*flavors));
}

static void
alias_limit(struct resolver *resolver, struct cl_limit *limit)
{
	alias_selector(resolver, &limit->nodes);
	alias_amounts(resolver, &limit->max);
	alias_amounts(resolver, &limit->max_per_job);
	alias_amounts(resolver, &limit->max_per_node);
	alias_amounts(resolver, &limit->min_per_job);
	alias_amounts(resolver, &limit->max_hours);
	alias_amounts(resolver, &limit->max_requested);
}

static void
alias_reservation(struct resolver *resolver, struct cl_reservation *reservation)
{
	struct cl_reserved_part *parts = COPY(resolver, reservation->parts);

	alias_selector(resolver, &reservation->nodes);
	alias_amounts(resolver, &reservation->charges);
	alias_amounts(resolver, &reservation->max_per_job);
	for (size_t i = 0; i < reservation->parts.count; i++) {
		alias_selector(resolver, &parts[i].nodes);
		alias_amounts(resolver, &parts[i].resources);
	}
	SHARE(reservation->parts, parts);
}

static void
alias_topology(struct resolver *resolver, cl_syms *topology)
{
	cl_sym *copy = COPY(resolver, *topology);

	for (size_t i = 0; i < topology->count; i++)
		alias_name(resolver, &copy[i]);
	SHARE(*topology, copy);
}

static void
alias_scored(struct resolver *resolver, cl_scored_resources *list)
{
	struct cl_scored_resource *copy = COPY(resolver, *list);

	for (size_t i = 0; i < list->count; i++)
		alias_name(resolver, &copy[i].name);
	SHARE(*list, copy);
}

static void
alias_profile(struct resolver *resolver, struct cl_scheduler_profile *profile)
{
	const struct cl_selector **require = COPY(resolver, profile->require);

	for (size_t i = 0; i < profile->require.count; i++)
		alias_selector(resolver, &require[i]);
	SHARE(profile->require, require);
	alias_affinities(resolver, &profile->prefer, true);
	alias_scored(resolver, &profile->resources);
	alias_scored(resolver, &profile->balanced);
}

static int
alias_record(struct resolver *resolver, enum cl_kind kind, void *record)
{
	if (kind == CL_KIND_NODE || kind == CL_KIND_OFFER)
		alias_node(resolver, record);
	if (kind == CL_KIND_OFFER) {
		alias_amounts(resolver, &((struct cl_offer *)record)->overhead);
	} else if (kind == CL_KIND_NODE_POOL) {
		alias_selector(resolver, &((struct cl_node_pool *)record)->require);
		alias_labels(resolver, &((struct cl_node_pool *)record)->labels);
		alias_amounts(resolver, &((struct cl_node_pool *)record)->limits);
	} else if (kind == CL_KIND_PROFILE) {
		alias_profile(resolver, record);
	} else if (kind == CL_KIND_DEVICE_POOL) {
		alias_pool(resolver, record);
	} else if (kind == CL_KIND_VOLUME) {
		alias_selectors(resolver, &((struct cl_volume *)record)->nodes);
	} else if (kind == CL_KIND_JOB) {
		alias_job(resolver, record);
	} else if (kind == CL_KIND_TENANT) {
		alias_tenant(resolver, record);
	} else if (kind == CL_KIND_LIMIT) {
		alias_limit(resolver, record);
	} else if (kind == CL_KIND_GANG) {
		alias_name(resolver, &((struct cl_gang *)record)->within);
		alias_name(resolver, &((struct cl_gang *)record)->prefer_within);
	} else if (kind == CL_KIND_RESERVATION) {
		alias_reservation(resolver, record);
	} else if (kind == CL_KIND_EVENT) {
		alias_selector(resolver, &((struct cl_event *)record)->nodes);
	} else if (kind == CL_KIND_CLUSTER) {
		alias_topology(resolver, &((struct cl_cluster *)record)->topology);
	}
	cl_arena_reset(&resolver->scratch);
	if (resolver->failed)
		return cl_error_prefix(resolver->err, "%s \"%s\"", cl_kind_name(kind),
		                       cl_name(*(cl_sym *)record));
	return 0;
}

static void
close_resolver(struct resolver *resolver)
{
	cl_arena_free(&resolver->scratch);
	CL_VEC_FREE(resolver->sizes);
	CL_VEC_FREE(resolver->constraints);
	CL_VEC_FREE(resolver->lifecycle);
}

int
cl_alias_record(struct cl_model *model, enum cl_kind kind, void *record, struct cl_error *err)
{
	struct resolver resolver = { .model = model, .err = err };
	int status = model->cluster.aliases.count ? alias_record(&resolver, kind, record) : 0;

	close_resolver(&resolver);
	return status;
}

/* Names are replaced once on each reading, so a chain would mean something new in every stage. */
static int
refuse_chains(const struct cl_model *model, struct cl_error *err)
{
	CL_EACH (alias, model->cluster.aliases) {
		if (!*cl_name(alias->value))
			return cl_error_set(err, "cluster: aliases.%s: a name cannot be empty",
			                    cl_name(alias->key));
		if (cl_model_alias(model, alias->value) != alias->value)
			return cl_error_set(err, "cluster: aliases.%s: \"%s\" is itself an alias",
			                    cl_name(alias->key), cl_name(alias->value));
	}
	return 0;
}

int
cl_apply_aliases(struct cl_model *model, struct cl_error *err)
{
	struct resolver resolver = { .model = model, .err = err };
	int status = refuse_chains(model, err);

	for (enum cl_kind kind = 0; kind < CL_KINDS && model->cluster.aliases.count; kind++)
		for (cl_id id = 0; id < cl_model_count(model, kind) && status == 0; id++)
			status = alias_record(&resolver, kind,
			                      (void *)cl_model_record(model, kind, id));
	close_resolver(&resolver);
	return status;
}
