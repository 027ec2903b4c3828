/* Reads where a pod may go: node selectors, the three affinities and topology spread. */
#include "import/kube/read/spec.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

static const char strengths[] = " " REQUIRED " " PREFERRED " ";

static int32_t
read_weight(struct kube_reader *reader, const json_t *item)
{
	int64_t weight = kube_integer(reader, item, "weight", 0);

	if (weight < 1 || weight > 100)
		kube_fail(reader, item, "weight", "must be from 1 to 100");
	return (int32_t)weight;
}

/* Adds the names that the term's matchFields leave; false if it has none that names nodes. */
static bool
add_named_nodes(struct kube_reader *reader, const json_t *term, cl_sym_vec *names)
{
	const struct cl_selector *allowed = NULL;
	cl_syms candidates = { 0 };

	KUBE_EACH_ITEM (field, kube_objects(reader, term, "matchFields"))
		if (kube_text_is(reader, field, "operator", "In")) {
			candidates = kube_syms(reader, field, "values");
			allowed = kube_select_both(allowed, kube_select_among("@name", candidates));
		}
	CL_EACH (name, candidates)
		if (cl_selects(allowed, &(struct cl_subject){ .name = *name }))
			CL_PUSH(*names, *name);
	return allowed != NULL;
}

static void
read_named_nodes(struct kube_reader *reader, const json_t *affinity, struct kube_spec *spec)
{
	const json_t *terms = kube_objects(reader, affinity, REQUIRED ".nodeSelectorTerms");
	cl_sym_vec names = { 0 };

	spec->names_nodes = json_array_size(terms) > 0;
	KUBE_EACH_ITEM (term, terms)
		spec->names_nodes &= add_named_nodes(reader, term, &names);
	if (!spec->names_nodes)
		names.count = 0;
	kube_syms_sort(&names);
	spec->named_nodes = kube_syms_take(&names);
}

void
kube_read_node_affinity(struct kube_reader *reader, const json_t *affinity, struct kube_spec *spec)
{
	CL_VEC(struct cl_affinity) prefer = { 0 };

	kube_check_fields(reader, affinity, strengths);
	spec->require = kube_select_product(spec->require,
	                                    kube_read_node_terms(reader, affinity, REQUIRED));
	read_named_nodes(reader, affinity, spec);
	KUBE_EACH_ITEM (item, kube_objects(reader, affinity, PREFERRED)) {
		const json_t *term = kube_object(reader, item, "preference");
		struct cl_affinity each = { .match = kube_read_node_term(reader, term) };

		each.weight = read_weight(reader, item);
		CL_PUSH(prefer, each);
	}
	KUBE_TAKE(spec->prefer, prefer);
}

static cl_sym
read_topology_key(struct kube_reader *reader, const json_t *item)
{
	cl_sym key = kube_required_sym(reader, item, "topologyKey");

	cl_map_put(&reader->kube->node_keys, key);
	return key;
}

static const struct cl_selector *
read_pod_selector(struct kube_reader *reader, const json_t *item)
{
	const struct cl_selector *selector = kube_read_selector(reader, item, "labelSelector");

	return selector ? selector : kube_select_none();
}

static struct kube_term
read_term(struct kube_reader *reader, const json_t *item, int32_t weight, struct kube_spec *spec)
{
	struct kube_term term = { .weight = weight };

	kube_check_fields(reader, item,
	                  " labelSelector namespaceSelector namespaces matchLabelKeys"
	                  " mismatchLabelKeys topologyKey ");
	term.pods = read_pod_selector(reader, item);
	term.namespace_selector = kube_read_selector(reader, item, "namespaceSelector");
	term.namespaces = kube_syms(reader, item, "namespaces");
	term.same_keys = kube_syms(reader, item, "matchLabelKeys");
	term.other_keys = kube_syms(reader, item, "mismatchLabelKeys");
	term.by = read_topology_key(reader, item);
	spec->has_affinity_across_namespaces |= term.namespace_selector || term.namespaces.count;
	return term;
}

static kube_terms
read_terms(struct kube_reader *reader, const json_t *affinity, struct kube_spec *spec)
{
	CL_VEC(struct kube_term) terms = { 0 };
	kube_terms shared;

	kube_check_fields(reader, affinity, strengths);
	KUBE_EACH_ITEM (item, kube_objects(reader, affinity, REQUIRED))
		CL_PUSH(terms, read_term(reader, item, 0, spec));
	KUBE_EACH_ITEM (item, kube_objects(reader, affinity, PREFERRED)) {
		const json_t *term = kube_object(reader, item, "podAffinityTerm");

		if (!term)
			kube_fail(reader, item, "podAffinityTerm", "missing");
		CL_PUSH(terms, read_term(reader, term, read_weight(reader, item), spec));
	}
	KUBE_TAKE(shared, terms);
	return shared;
}

struct kube_spread
kube_read_spread(struct kube_reader *reader, const json_t *item)
{
	static const char *const actions[] = { "DoNotSchedule", "ScheduleAnyway", NULL };
	static const char *const honor_first[] = { "Honor", "Ignore", NULL };
	static const char *const ignore_first[] = { "Ignore", "Honor", NULL };
	struct kube_spread spread = { .same_keys = kube_syms(reader, item, "matchLabelKeys") };
	struct cl_spread *rule = &spread.rule;

	kube_check_fields(reader, item,
	                  " labelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy"
	                  " nodeTaintsPolicy topologyKey whenUnsatisfiable ");
	rule->match = read_pod_selector(reader, item);
	rule->by = read_topology_key(reader, item);
	rule->max_skew = (int32_t)kube_count(reader, item, "maxSkew", 0);
	rule->soft = kube_choice(reader, item, "whenUnsatisfiable", actions);
	rule->min_domains = (int32_t)kube_count(reader, item, "minDomains", 0);
	rule->ignore_require = kube_choice(reader, item, "nodeAffinityPolicy", honor_first);
	rule->honor_taints = kube_choice(reader, item, "nodeTaintsPolicy", ignore_first);
	if (!rule->max_skew)
		kube_fail(reader, item, "maxSkew", "must be at least 1");
	return spread;
}

void
kube_read_affinity(struct kube_reader *reader, const json_t *json, struct kube_spec *spec)
{
	const json_t *affinity = kube_object(reader, json, "affinity");
	CL_VEC(struct kube_spread) spread = { 0 };

	spec->require = kube_select_only(kube_read_node_labels(reader, json, "nodeSelector"));
	if (affinity) {
		kube_check_fields(reader, affinity, " nodeAffinity podAffinity podAntiAffinity ");
		kube_read_node_affinity(reader, kube_object(reader, affinity, "nodeAffinity"),
		                        spec);
		spec->near = read_terms(reader, kube_object(reader, affinity, "podAffinity"), spec);
		spec->apart =
			read_terms(reader, kube_object(reader, affinity, "podAntiAffinity"), spec);
	}
	KUBE_EACH_ITEM (item, kube_objects(reader, json, "topologySpreadConstraints"))
		CL_PUSH(spread, kube_read_spread(reader, item));
	KUBE_TAKE(spec->spread, spread);
}
