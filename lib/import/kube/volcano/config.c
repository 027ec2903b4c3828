/* Volcano's own configuration: the actions and plugins that decide which of its bounds hold. */
#include "import/kube/volcano/volcano.h"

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

		config->by_weight |= kube_sym_is(name, "proportion");
		config->by_deserved |= kube_sym_is(name, "capacity");
		config->has_conformance |= kube_sym_is(name, "conformance");
		shares |= cl_is_listed(cl_name(name), " proportion capacity ");
		if (kube_sym_is(name, "gang")) {
			config->has_gangs = true;
			spares_in_preempt = kube_flag(reader, plugin, "enablePreemptable", true);
			spares_in_reclaim = kube_flag(reader, plugin, "enableReclaimable", true);
		}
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
	struct kube_volcano_config *config = object;

	config->is_live = kube_sym(reader, reader->root, "metadata.uid");
	read_actions(reader, config);
	KUBE_EACH_ITEM (tier, kube_objects(reader, reader->root, "tiers"))
		read_tier(reader, tier, config);
}

const struct kube_volcano_config *
kube_volcano_config(const struct kube *kube)
{
	static const struct kube_volcano_config assumed = { .enqueues = true,
		                                            .preempts = true,
		                                            .reclaims = true,
		                                            .by_weight = true,
		                                            .by_deserved = true,
		                                            .has_gangs = true,
		                                            .has_conformance = true,
		                                            .keep_min = CL_KEEP_MIN_WITHIN };
	const struct kube_volcano_config *found = &assumed;

	KUBE_EACH (const struct kube_volcano_config, config, kube, KUBE_VOLCANO_CONFIGS)
		if (found == &assumed || !config->is_live)
			found = config;
	return found;
}
