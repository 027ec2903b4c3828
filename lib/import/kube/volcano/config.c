/* Volcano's own configuration: the actions and plugins that decide which of its bounds hold. */
#include "import/kube/volcano/volcano.h"

#define USUAL_OVERCOMMIT 1.2

static void
read_actions(struct kube_reader *reader, struct kube_volcano_config *config)
{
	const char *at = kube_text(reader, reader->root, "actions");
	bool allocates = false;

	for (size_t length; (length = strcspn(at += strspn(at, ", \n"), ", \n")); at += length) {
		cl_sym action = cl_intern_bytes(at, length);

		allocates |= kube_sym_is(action, "allocate");
		config->enqueues |= kube_sym_is(action, "enqueue");
		config->preempts |= kube_sym_is(action, "preempt");
		config->reclaims |= kube_sym_is(action, "reclaim");
		if (!cl_is_listed(cl_name(action), " enqueue allocate backfill preempt reclaim "))
			cl_unmodelled_add(&config->unmodelled,
			                  cl_internf("Volcano's action %s", cl_name(action)));
	}
	if (!allocates)
		cl_unmodelled_add(&config->unmodelled, cl_intern("Volcano without allocate"));
}

static double
read_factor(struct kube_reader *reader, const json_t *plugin)
{
	double factor = json_number_value(
		kube_member(reader, kube_object(reader, plugin, "arguments"), "overcommit-factor"));

	return factor >= 1 ? factor : USUAL_OVERCOMMIT;
}

/*
 * The first tier to offer any victims decides. So gang bounds a reclaim only beside the plugin that
 * knows what queues deserve: after it has offered none, a later tier is asked.
 */
static void
read_tier(struct kube_reader *reader, const json_t *tier, struct kube_volcano_config *config)
{
	static const char known[] = " priority gang conformance proportion capacity overcommit drf"
				    " predicates nodeorder binpack ";
	bool spares_in_preempt = false, spares_in_reclaim = false, shares = false;

	KUBE_EACH_ITEM (plugin, kube_objects(reader, tier, "plugins")) {
		cl_sym name = kube_required_sym(reader, plugin, "name");

		config->plugins = cl_syms_with(config->plugins, name);
		config->by_weight |= kube_sym_is(name, "proportion");
		config->by_deserved |= kube_sym_is(name, "capacity");
		config->has_conformance |= kube_sym_is(name, "conformance");
		shares |= cl_is_listed(cl_name(name), " proportion capacity ");
		if (kube_sym_is(name, "overcommit"))
			config->overcommit = read_factor(reader, plugin);
		if (kube_sym_is(name, "gang")) {
			spares_in_preempt = kube_flag(reader, plugin, "enablePreemptable", true);
			spares_in_reclaim = kube_flag(reader, plugin, "enableReclaimable", true);
		}
		if (kube_sym_is(name, "drf") &&
		    kube_flag(reader, plugin, "enablePreemptable", true) && config->preempts)
			cl_unmodelled_add(&config->unmodelled,
			                  cl_intern("Volcano's preemption by drf"));
		if (!cl_is_listed(cl_name(name), known))
			cl_unmodelled_add(&config->unmodelled,
			                  cl_internf("Volcano's plugin %s", cl_name(name)));
	}
	if (spares_in_reclaim && shares && (spares_in_preempt || !config->preempts))
		config->keep_min = CL_KEEP_MIN_ALWAYS;
	else if (spares_in_preempt)
		config->keep_min = CL_KEEP_MIN_WITHIN;
}

void
kube_read_volcano_config(struct kube_reader *reader, void *object)
{
	static const char *const needed[] = { "gang", "predicates", "priority" };
	struct kube_volcano_config *config = object;

	config->is_live = kube_sym(reader, reader->root, "metadata.uid");
	read_actions(reader, config);
	KUBE_EACH_ITEM (tier, kube_objects(reader, reader->root, "tiers"))
		read_tier(reader, tier, config);
	for (size_t i = 0; i < CL_COUNT(needed); i++)
		if (!cl_syms_have(config->plugins, cl_intern(needed[i])))
			cl_unmodelled_add(&config->unmodelled,
			                  cl_internf("Volcano without its plugin %s", needed[i]));
	if (config->reclaims && config->by_weight == config->by_deserved)
		cl_unmodelled_add(&config->unmodelled,
		                  cl_intern("reclaim without just one of proportion and capacity"));
}

/* Only the plugin capacity reads what a queue deserves, or its place in a tree. */
static bool
needs_capacity(const struct kube *kube)
{
	KUBE_EACH (const struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES)
		if (queue->deserved.count || (queue->parent && !kube_sym_is(queue->parent, "root")))
			return true;
	return false;
}

struct kube_volcano_config
kube_volcano_config(const struct kube *kube)
{
	const struct kube_volcano_config *found = NULL;
	bool by_deserved = needs_capacity(kube);

	KUBE_EACH (const struct kube_volcano_config, config, kube, KUBE_VOLCANO_CONFIGS)
		if (!found || !config->is_live)
			found = config;
	if (found)
		return *found;
	return (struct kube_volcano_config){ .is_assumed = true,
		                             .enqueues = true,
		                             .preempts = true,
		                             .reclaims = true,
		                             .by_weight = !by_deserved,
		                             .by_deserved = by_deserved,
		                             .has_conformance = true,
		                             .overcommit = USUAL_OVERCOMMIT,
		                             .keep_min = CL_KEEP_MIN_WITHIN };
}
