/* The nodes that a pool can launch from an instance type, with the labels that Karpenter gives. */
#include <ctype.h>

#include "place/offers.h"

/* For one instance type in one pool. Past it, a label takes only its first value. */
enum { MOST_VARIANTS = 64 };

/* A label that an instance type may leave open, and the values that the pool allows. */
struct choice {
	cl_sym key;
	cl_sym_vec values; /* 0 stands for no label */
	const char *fact;  /* "family" for a cloud's ".../instance-family", else NULL */
	bool is_required;  /* by the pool */
};

struct launcher {
	const struct cl_model *model;
	const struct cl_node_pool *pool;
	cl_sym_vec failed;
	cl_sym_vec asked;               /* the node labels that unfinished jobs look at */
	CL_VEC(struct cl_label) wished; /* the values that they name */
	CL_VEC(struct choice) choices;
	cl_offer_vec *offers;
	size_t first; /* of the offers, for the type in hand */
};

static void
add_once(cl_sym_vec *all, cl_sym sym)
{
	if (!CL_ANY(each, *all, *each == sym))
		CL_PUSH(*all, sym);
}

static void
note_selector(struct launcher *launcher, const struct cl_selector *selector)
{
	for (size_t i = 0; selector && i < selector->all.count; i++) {
		const struct cl_requirement *need = &selector->all.at[i];

		if (cl_is_pseudo_label(need->key))
			continue;
		add_once(&launcher->asked, need->key);
		CL_EACH (value, need->values)
			if (need->op == CL_IN)
				CL_PUSH(launcher->wished, (struct cl_label){ need->key, *value });
	}
}

static void
note_wishes(struct launcher *launcher)
{
	struct cl_map seen = { 0 };

	CL_EACH (job, launcher->model->jobs) {
		const struct cl_constraints *its = job->constraints;

		if (cl_is_finished(job) || job->removed || (*cl_map_put(&seen, its->id))++)
			continue;
		CL_EACH (selector, its->require)
			note_selector(launcher, *selector);
		CL_EACH (term, its->spread)
			if (!term->soft)
				add_once(&launcher->asked, term->by);
		CL_EACH (term, its->near)
			add_once(&launcher->asked, term->by);
		CL_EACH (term, its->apart)
			add_once(&launcher->asked, term->by);
	}
	CL_EACH (controller, launcher->model->controllers)
		CL_EACH (selector, controller->require)
			note_selector(launcher, *selector);
	cl_map_free(&seen);
}

static bool
allows(const struct cl_node_pool *pool, cl_sym key, cl_sym value)
{
	struct cl_label label = { key, value };
	struct cl_subject subject = { .labels = { &label, value != 0 } };

	return !pool->require || CL_ALL(need, pool->require->all,
	                                need->key != key || cl_requirement_holds(need, &subject));
}

/* The cloud providers' labels describe the machine, so no pool can choose their values. */
static const char *
fact_named(cl_sym key)
{
	const char *name = cl_name(key), *slash = strchr(name, '/');

	if (!slash ||
	    !(cl_starts_with(name, "eks.amazonaws.com/instance-") ||
	      (cl_starts_with(name, "karpenter.") && !cl_starts_with(name, "karpenter.sh/"))))
		return NULL;
	return slash + 1 + (cl_starts_with(slash + 1, "instance-") ? strlen("instance-") : 0);
}

static bool
is_key(cl_sym key, const char *name)
{
	return !strcmp(cl_name(key), name);
}

/* In order of preference. A label of the user's own takes a value only if the pool names its key.
 */
static void
list_values(const struct launcher *launcher, struct choice *choice)
{
	static const char *const usual[][2] = { { CL_CAPACITY_LABEL, "on-demand" },
		                                { CL_CAPACITY_LABEL, "spot" },
		                                { CL_OS_LABEL, "linux" },
		                                { CL_ARCH_LABEL, "amd64" } };
	const struct cl_selector *require = launcher->pool->require;
	bool is_zone = is_key(choice->key, CL_ZONE_LABEL);
	cl_sym_vec *values = &choice->values;

	for (size_t i = 0; i < CL_COUNT(usual); i++)
		if (is_key(choice->key, usual[i][0]))
			add_once(values, cl_intern(usual[i][1]));
	if (is_zone || is_key(choice->key, CL_REGION_LABEL))
		CL_EACH (node, launcher->model->nodes)
			if (cl_label_value(node->labels, choice->key))
				add_once(values, cl_label_value(node->labels, choice->key));
	bool is_custom = !values->count && !is_zone, had_zones = is_zone && values->count;

	for (size_t i = 0; require && i < require->all.count; i++) {
		const struct cl_requirement *need = &require->all.at[i];

		CL_EACH (value, need->values)
			if (need->key == choice->key && need->op == CL_IN)
				add_once(values, *value);
		if (need->key == choice->key && is_custom && need->op != CL_IN)
			add_once(values,
			         cl_internf("%lld", (long long)need->number +
			                                    (need->op == CL_LESS ? -1 : 1)));
	}
	CL_EACH (wish, launcher->wished)
		if (wish->key == choice->key && is_custom && choice->is_required)
			add_once(values, wish->value);
	CL_KEEP_IF(value, *values,
	           allows(launcher->pool, choice->key, *value) &&
	                   !(is_zone && CL_ANY(zone, launcher->failed, *zone == *value)));
	if (!values->count && !had_zones)
		CL_PUSH(*values, 0);
	/* A type has one processor, and values that no job tells apart would only slow the search.
	 */
	if (is_key(choice->key, CL_ARCH_LABEL) ||
	    !CL_ANY(key, launcher->asked, *key == choice->key))
		values->count = CL_MIN(values->count, 1);
}

static void
add_choice(struct launcher *launcher, cl_sym key, bool is_required)
{
	struct choice choice = { .key = key, .fact = fact_named(key), .is_required = is_required };

	if (CL_ANY(other, launcher->choices, other->key == key))
		return;
	if (!choice.fact)
		list_values(launcher, &choice);
	CL_PUSH(launcher->choices, choice);
}

static void
list_choices(struct launcher *launcher)
{
	static const char *const always[] = { CL_ZONE_LABEL, CL_REGION_LABEL, CL_CAPACITY_LABEL,
		                              CL_OS_LABEL, CL_ARCH_LABEL };
	const struct cl_selector *require = launcher->pool->require;

	for (size_t i = 0; require && i < require->all.count; i++)
		add_choice(launcher, require->all.at[i].key, true);
	for (size_t i = 0; i < CL_COUNT(always); i++)
		add_choice(launcher, cl_intern(always[i]), false);
	CL_EACH (key, launcher->asked)
		if (fact_named(*key))
			add_choice(launcher, *key, false);
}

/* The parts of a name such as m6i.large: its category is m, its generation 6, its family m6i. */
static cl_sym
fact_in_name(const char *name, const char *fact)
{
	size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz");
	const char *point = strchr(name, '.');

	if (!point || !isdigit((unsigned char)name[letters]))
		return 0;
	if (!strcmp(fact, "category"))
		return cl_intern_bytes(name, letters);
	if (!strcmp(fact, "generation"))
		return cl_intern_bytes(name + letters, strspn(name + letters, "0123456789"));
	if (!strcmp(fact, "family"))
		return cl_intern_bytes(name, (size_t)(point - name));
	return strcmp(fact, "size") == 0 ? cl_intern(point + 1) : 0;
}

/* From the type's name, its size or a column of the table. Returns whether any of them tells. */
static bool
find_fact(const struct cl_model *model, const struct cl_node *type, const char *fact, cl_sym *value)
{
	cl_amounts listed =
		model->offers.at[cl_model_find(model, CL_KIND_OFFER, type->name)].node.capacity;
	cl_qty gpus = CL_SUM(cl_qty, amount, listed,
	                     cl_resource_is_device(amount->resource) ? amount->value : 0);
	cl_qty number = !strcmp(fact, "cpu")         ? cl_amount_or(listed, CL_CPU, 0)
	                : !strcmp(fact, "memory")    ? cl_amount_or(listed, CL_MEMORY, 0) >> 20
	                : !strcmp(fact, "gpu-count") ? gpus
	                                             : 0;

	*value = number ? cl_internf("%lld", (long long)(number / CL_UNIT))
	                : fact_in_name(cl_name(cl_instance_type(type)), fact);
	if (!*value)
		*value = cl_label_value(type->labels, cl_internf("instance-%s", fact));
	if (!*value)
		*value = cl_label_value(type->labels, cl_intern(fact));
	return *value || (!gpus && cl_starts_with(fact, "gpu-"));
}

/* Settles the choices from this one on, in each way that the pool allows. */
static void
launch(struct launcher *launcher, struct cl_offer offer, size_t next)
{
	if (next == launcher->choices.count) {
		CL_PUSH(*launcher->offers, offer);
		return;
	}
	const struct choice *choice = &launcher->choices.at[next];
	struct cl_node *node = &offer.node;
	cl_sym value = cl_label_value(node->labels, choice->key);

	if (!value && !choice->fact) {
		CL_EACH (each, choice->values) {
			node->labels = cl_labels_with(node->labels, choice->key, *each);
			if (allows(launcher->pool, choice->key, *each))
				launch(launcher, offer, next + 1);
			if (launcher->offers->count - launcher->first >= MOST_VARIANTS)
				break;
		}
	} else if (value || find_fact(launcher->model, node, choice->fact, &value)) {
		node->labels = cl_labels_with(node->labels, choice->key, value);
		if (allows(launcher->pool, choice->key, value))
			launch(launcher, offer, next + 1);
	} else {
		if (choice->is_required)
			node->unmodelled = cl_syms_with(
				node->unmodelled, cl_internf("%s, which its pool requires and its "
			                                     "instance type does not give",
			                                     cl_name(choice->key)));
		launch(launcher, offer, next + 1);
	}
}

static void
launch_type(struct launcher *launcher, struct cl_offer offer)
{
	static const char *const marks[] = { "karpenter.sh/registered",
		                             "karpenter.sh/initialized" };
	const struct cl_node_pool *pool = launcher->pool;
	struct cl_node *node = &offer.node;
	CL_VEC(struct cl_taint) taints = { 0 };

	/* A pool's labels are requirements too. */
	CL_EACH (label, pool->labels)
		if (cl_label_value(node->labels, label->key) &&
		    cl_label_value(node->labels, label->key) != label->value)
			return;
	node->labels = cl_labels_over(pool->labels, node->labels);
	node->labels = cl_labels_with(node->labels, cl_intern(CL_NODE_POOL), pool->name);
	for (size_t i = 0; i < CL_COUNT(marks); i++)
		node->labels = cl_labels_with(node->labels, cl_intern(marks[i]), cl_intern("true"));
	CL_APPEND(taints, node->taints);
	CL_APPEND(taints, pool->taints);
	node->taints = (cl_taints)CL_SHARED(taints);
	free(taints.at);
	CL_EACH (rule, pool->unmodelled)
		node->unmodelled = cl_syms_with(node->unmodelled, *rule);
	launcher->first = launcher->offers->count;
	launch(launcher, offer, 0);
}

static int
weightiest_first(const void *first, const void *second)
{
	const struct cl_node_pool *a = first, *b = second;

	CL_ORDER_BY(b->weight, a->weight);
	return strcmp(cl_name(b->name), cl_name(a->name));
}

void
cl_launch_in_pools(const struct cl_model *model, const cl_offer_vec *types, cl_offer_vec *offers)
{
	if (!types->count)
		return;
	struct launcher launcher = { .model = model,
		                     .failed = cl_failed_zones(model),
		                     .offers = offers };
	CL_VEC(struct cl_node_pool) pools = { 0 };

	note_wishes(&launcher);
	CL_APPEND(pools, model->node_pools);
	CL_SORT(pools, weightiest_first);
	CL_EACH (pool, pools) {
		launcher.pool = pool;
		list_choices(&launcher);
		CL_EACH (type, *types)
			launch_type(&launcher, *type);
		CL_EACH (choice, launcher.choices)
			free(choice->values.at);
		launcher.choices.count = 0;
	}
	CL_FREE_ALL(pools.at, launcher.failed.at, launcher.asked.at, launcher.wished.at,
	            launcher.choices.at);
}
