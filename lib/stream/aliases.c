#include "stream/aliases.h"

#include "stream/kinds.h"

struct pass {
	struct cl_model *model;
	struct cl_error *err;
	bool failed;
	struct cl_arena scratch;
	/* Shared parts that were done already, by id. */
	CL_VEC(const struct cl_size *) sizes;
	CL_VEC(const struct cl_terms *) terms;
	CL_VEC(const struct cl_traits *) traits;
};

/* Points copy at a writable copy of a list's items. SHARE puts it back. */
#define COPY(pass, list)                                                                           \
	cl_arena_copy(&(pass)->scratch, (list).at, (list).count * sizeof(*(list).at))
#define SHARE(list, copy) ((list).at = cl_share(copy, (list).count * sizeof(*(list).at)))

static void
alias_name(const struct pass *pass, cl_sym *name)
{
	*name = cl_model_alias(pass->model, *name);
}

static void
alias_selector(const struct pass *pass, const struct cl_selector **selector)
{
	if (*selector)
		*selector = cl_selector_resolve(*selector, pass->model->cluster.aliases);
}

static void
alias_resource(struct pass *pass, size_t *resource)
{
	cl_sym full = cl_label_value(pass->model->cluster.aliases,
	                             cl_sym_find(cl_resource_name(*resource)));
	cl_id id;

	if (full && cl_resource_add(cl_name(full), &id, pass->err) < 0)
		pass->failed = true;
	else if (full)
		*resource = id;
}

static void
alias_amounts(struct pass *pass, cl_amounts *amounts)
{
	struct cl_amount *copy = COPY(pass, *amounts);
	size_t count = 0;

	for (size_t i = 0; i < amounts->count; i++)
		alias_resource(pass, &copy[i].resource);

	cl_amounts sorted = cl_amounts_share(copy, amounts->count);

	CL_EACH (amount, sorted) {
		if (count == 0 || copy[count - 1].resource != amount->resource) {
			copy[count++] = *amount;
		} else if (copy[count - 1].value != amount->value) {
			cl_error_set(pass->err,
			             "%s has one amount under that name and another under an alias",
			             cl_resource_name(amount->resource));
			pass->failed = true;
		}
	}
	*amounts = count == sorted.count ? sorted : cl_amounts_share(copy, count);
}

/* A label that the node also has under the long name stays as it is. */
static void
alias_labels(struct pass *pass, cl_labels *labels)
{
	cl_labels given = *labels;

	CL_EACH (label, given) {
		cl_sym full = cl_model_alias(pass->model, label->key);

		if (full != label->key && !cl_label_value(*labels, full))
			*labels = cl_labels_with(cl_labels_with(*labels, label->key, 0), full,
			                         label->value);
	}
}

static void
alias_node(struct pass *pass, struct cl_node *node)
{
	struct cl_device *devices = COPY(pass, node->devices);

	alias_amounts(pass, &node->capacity);
	alias_amounts(pass, &node->usage);
	alias_labels(pass, &node->labels);
	for (size_t i = 0; i < node->devices.count; i++)
		alias_resource(pass, &devices[i].resource);
	SHARE(node->devices, devices);
}

static const struct cl_size *
alias_size(struct pass *pass, struct cl_size size)
{
	alias_amounts(pass, &size.requests);
	alias_amounts(pass, &size.node_requests);
	alias_amounts(pass, &size.charges);
	return cl_size_share(size);
}

static void
alias_affinities(struct pass *pass, cl_affinities *list, bool matches_nodes)
{
	struct cl_affinity *copy = COPY(pass, *list);

	for (size_t i = 0; i < list->count; i++) {
		if (matches_nodes)
			alias_selector(pass, &copy[i].match);
		alias_name(pass, &copy[i].by);
	}
	SHARE(*list, copy);
}

static const struct cl_terms *
alias_terms(struct pass *pass, struct cl_terms terms)
{
	const struct cl_selector **require = COPY(pass, terms.require);
	struct cl_spread *spread = COPY(pass, terms.spread);
	struct cl_speed *speeds = COPY(pass, terms.speeds);

	for (size_t i = 0; i < terms.require.count; i++)
		alias_selector(pass, &require[i]);
	for (size_t i = 0; i < terms.spread.count; i++)
		alias_name(pass, &spread[i].by);
	for (size_t i = 0; i < terms.speeds.count; i++)
		alias_selector(pass, &speeds[i].match);
	SHARE(terms.require, require);
	SHARE(terms.spread, spread);
	SHARE(terms.speeds, speeds);
	alias_affinities(pass, &terms.prefer, true);
	alias_affinities(pass, &terms.near, false);
	alias_affinities(pass, &terms.apart, false);
	alias_name(pass, &terms.within);
	alias_name(pass, &terms.prefer_within);
	return cl_terms_share(terms);
}

static const struct cl_traits *
alias_traits(struct pass *pass, struct cl_traits traits)
{
	struct cl_slowdown *slowdown = COPY(pass, traits.slowdown);

	for (size_t i = 0; i < traits.slowdown.count; i++)
		slowdown[i].label = cl_model_alias(pass->model, (cl_sym)slowdown[i].label);
	SHARE(traits.slowdown, slowdown);
	alias_amounts(pass, &traits.limits);
	alias_amounts(pass, &traits.usage);
	return cl_traits_share(traits);
}

#define ALIAS_ONCE(done, part, alias)                                                              \
	do {                                                                                       \
		CL_EXTEND(done, (size_t)(part)->id + 1);                                           \
		if (!(done).at[(part)->id])                                                        \
			(done).at[(part)->id] = alias(pass, *(part));                              \
		(part) = (done).at[(part)->id];                                                    \
	} while (0)

static void
alias_job(struct pass *pass, struct cl_job *job)
{
	ALIAS_ONCE(pass->sizes, job->size, alias_size);
	ALIAS_ONCE(pass->terms, job->terms, alias_terms);
	ALIAS_ONCE(pass->traits, job->traits, alias_traits);
}

static void
alias_quota(struct pass *pass, struct cl_quota *quota)
{
	alias_amounts(pass, &quota->quota.listed);
	alias_amounts(pass, &quota->borrow.listed);
	alias_amounts(pass, &quota->lend.listed);
}

static void
alias_tenant(struct pass *pass, struct cl_tenant *tenant)
{
	struct cl_flavor *flavors = COPY(pass, tenant->flavors);

	alias_quota(pass, &tenant->quota);
	alias_amounts(pass, &tenant->history);
	for (size_t i = 0; i < tenant->flavors.count; i++) {
		alias_selector(pass, &flavors[i].nodes);
		alias_quota(pass, &flavors[i].quota);
	}
	if (tenant->flavors.count)
		tenant->flavors.at = cl_arena_copy(&pass->model->arena, flavors,
		                                   tenant->flavors.count * sizeof(*flavors));
}

static void
alias_limit(struct pass *pass, struct cl_limit *limit)
{
	alias_selector(pass, &limit->nodes);
	alias_amounts(pass, &limit->max);
	alias_amounts(pass, &limit->max_per_job);
	alias_amounts(pass, &limit->max_per_node);
	alias_amounts(pass, &limit->min_per_job);
	alias_amounts(pass, &limit->max_hours);
	alias_amounts(pass, &limit->max_requested);
}

static void
alias_topology(struct pass *pass, cl_syms *topology)
{
	cl_sym *copy = COPY(pass, *topology);

	for (size_t i = 0; i < topology->count; i++)
		alias_name(pass, &copy[i]);
	SHARE(*topology, copy);
}

static int
alias_record(struct pass *pass, enum cl_kind kind, void *record)
{
	if (kind == CL_KIND_NODE || kind == CL_KIND_OFFER)
		alias_node(pass, record);
	if (kind == CL_KIND_OFFER) {
		alias_amounts(pass, &((struct cl_offer *)record)->overhead);
	} else if (kind == CL_KIND_JOB) {
		alias_job(pass, record);
	} else if (kind == CL_KIND_TENANT) {
		alias_tenant(pass, record);
	} else if (kind == CL_KIND_LIMIT) {
		alias_limit(pass, record);
	} else if (kind == CL_KIND_GANG) {
		alias_name(pass, &((struct cl_gang *)record)->within);
		alias_name(pass, &((struct cl_gang *)record)->prefer_within);
	} else if (kind == CL_KIND_RESERVATION) {
		alias_selector(pass, &((struct cl_reservation *)record)->nodes);
	} else if (kind == CL_KIND_EVENT) {
		alias_selector(pass, &((struct cl_event *)record)->nodes);
	} else if (kind == CL_KIND_CLUSTER) {
		alias_topology(pass, &((struct cl_cluster *)record)->topology);
	}
	cl_arena_reset(&pass->scratch);
	if (pass->failed)
		return cl_error_prefix(pass->err, "%s \"%s\"", cl_kind_name(kind),
		                       cl_name(*(cl_sym *)record));
	return 0;
}

static void
close_pass(struct pass *pass)
{
	cl_arena_free(&pass->scratch);
	CL_VEC_FREE(pass->sizes);
	CL_VEC_FREE(pass->terms);
	CL_VEC_FREE(pass->traits);
}

int
cl_alias_record(struct cl_model *model, enum cl_kind kind, void *record, struct cl_error *err)
{
	struct pass pass = { .model = model, .err = err };
	int status = model->cluster.aliases.count ? alias_record(&pass, kind, record) : 0;

	close_pass(&pass);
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
	struct pass pass = { .model = model, .err = err };
	int status = refuse_chains(model, err);

	for (enum cl_kind kind = 0; kind < CL_KINDS && model->cluster.aliases.count; kind++)
		for (cl_id id = 0; id < cl_model_count(model, kind) && status == 0; id++)
			status =
				alias_record(&pass, kind, (void *)cl_model_record(model, kind, id));
	close_pass(&pass);
	return status;
}
