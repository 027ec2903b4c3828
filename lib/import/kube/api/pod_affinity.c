/* Which other pods a pod's affinity and spread count: namespaces, and default spreading. */
#include "import/kube/read/controller.h"
#include "import/kube/scheduler/profile.h"

#define NAME_LABEL "kubernetes.io/metadata.name"

/* kube-scheduler's system defaults. */
enum { DEFAULT_HOST_SKEW = 3, DEFAULT_ZONE_SKEW = 5 };

void
kube_read_service(struct kube_reader *reader, void *object)
{
	struct kube_service *service = object;

	service->selector = kube_labels(reader, reader->root, "spec.selector");
}

static uint64_t
label_key(cl_sym namespace, const struct cl_label *label)
{
	cl_sym parts[] = { namespace, label->key, label->value };

	return cl_hash(parts, sizeof(parts)) >> 1;
}

/* Each goes under its rarest label, so that a pod meets few services that do not select it. */
static void
index_services(struct kube *kube)
{
	struct cl_map uses = { 0 };

	KUBE_EACH (struct kube_service, service, kube, KUBE_SERVICES)
		CL_EACH (label, service->selector)
			++*cl_map_put(&uses, label_key(service->meta.namespace, label));
	KUBE_EACH (struct kube_service, service, kube, KUBE_SERVICES) {
		uint64_t rarest = 0, fewest = UINT64_MAX;

		CL_EACH (label, service->selector) {
			uint64_t key = label_key(service->meta.namespace, label);

			if (*cl_map_get(&uses, key) < fewest) {
				fewest = *cl_map_get(&uses, key);
				rarest = key;
			}
		}
		if (service->selector.count)
			kube_index_add(&kube->services, rarest, service);
	}
	cl_map_free(&uses);
}

/* Those that it adds have no origin. */
static void
imply_namespaces(struct kube *kube, enum kube_table table)
{
	cl_sym kind = cl_intern("Namespace");

	KUBE_EACH (const struct kube_meta, meta, kube, table) {
		struct kube_meta space = { .self = { kind, meta->namespace } };

		if (kube_find_ref(kube, KUBE_NAMESPACES, space.self))
			continue;
		kube_store(kube, KUBE_NAMESPACES,
		           cl_arena_copy(&kube->arena, &space, sizeof(space)), false);
		kube->lacks_namespaces = true;
	}
}

void
kube_prepare_pod_affinity(struct kube *kube)
{
	index_services(kube);
	imply_namespaces(kube, KUBE_PODS);
	imply_namespaces(kube, KUBE_WORKLOADS);
	KUBE_EACH (struct kube_meta, space, kube, KUBE_NAMESPACES)
		space->labels =
			cl_labels_with(space->labels, cl_intern(NAME_LABEL), space->self.id);
}

static bool
reads_only_names(const struct cl_selector *selector)
{
	return CL_ALL(requirement, selector->all, kube_sym_is(requirement->key, NAME_LABEL));
}

enum cl_answer
kube_selects_namespace(const struct kube *kube, const struct cl_selector *selector, cl_sym name)
{
	const struct kube_meta *space = kube_find(kube, KUBE_NAMESPACES, "Namespace", name);

	if (!selector)
		return CL_NO;
	if (!(space && space->origin.file) && !reads_only_names(selector))
		return CL_MAYBE;
	struct cl_subject subject = { .labels = space ? space->labels : (cl_labels){ 0 } };

	/* Kueue's selector is asked before namespaces are implied and labelled. */
	if (!kube_label(subject.labels, NAME_LABEL))
		subject.labels = cl_labels_with(subject.labels, cl_intern(NAME_LABEL), name);
	return cl_selects(selector, &subject) ? CL_YES : CL_NO;
}

static cl_syms
selected_namespaces(struct kube *kube, const struct cl_selector *selector)
{
	uint64_t *known = cl_map_put(&kube->namespace_set_of, (uintptr_t)selector);
	cl_sym_vec names = { 0 };

	if (!*known) {
		KUBE_EACH (const struct kube_meta, space, kube, KUBE_NAMESPACES)
			if (cl_selects(selector, &(struct cl_subject){ .labels = space->labels }))
				CL_PUSH(names, space->self.id);
		CL_PUSH(kube->namespace_sets, kube_syms_take(&names));
		*known = kube->namespace_sets.count;
	}
	return kube->namespace_sets.at[*known - 1];
}

static const struct cl_selector *
term_namespaces(struct kube *kube, const struct kube_term *term, struct kube_job *job)
{
	const struct cl_selector *selector = term->namespace_selector;
	cl_sym_vec names = { 0 };

	if (!selector && !term->namespaces.count)
		return kube_select_one("@namespace", job->pod->meta.namespace);
	if (selector && !selector->all.count)
		return NULL;
	CL_APPEND(names, term->namespaces);
	if (selector) {
		cl_syms selected = selected_namespaces(kube, selector);

		CL_APPEND(names, selected);
		if (kube->lacks_namespaces && !reads_only_names(selector))
			kube_cannot_model(job, cl_intern("a namespaceSelector, as not every "
			                                 "Namespace is in the input"));
	}
	kube_syms_sort(&names);
	return kube_select_among("@namespace", kube_syms_take(&names));
}

static const struct cl_selector *
with_label_keys(const struct kube_term *term, cl_labels labels)
{
	return kube_select_like(kube_select_like(term->pods, labels, term->same_keys, CL_IN),
	                        labels, term->other_keys, CL_NOT_IN);
}

static kube_terms
resolve_terms(struct kube *kube, kube_terms terms, struct kube_job *job)
{
	const struct kube_meta *meta = &job->pod->meta;
	CL_VEC(struct kube_term) resolved = { 0 };

	CL_EACH (written, terms) {
		struct kube_term term = *written;

		/* The API server merges these in when it creates the pod. */
		if (!meta->live)
			term.pods = with_label_keys(&term, meta->labels);
		term.pods = kube_select_both(term.pods, term_namespaces(kube, &term, job));
		CL_PUSH(resolved, term);
	}
	KUBE_TAKE(terms, resolved);
	return terms;
}

/* The pods that share all of this one's services and its controller. */
static const struct cl_selector *
default_selector(const struct kube *kube, const struct kube_meta *meta)
{
	const struct cl_selector *selector = kube_spreading_selector(kube, meta);

	CL_EACH (label, meta->labels)
		KUBE_EACH_UNDER (const struct kube_service, service, &kube->services,
		                 label_key(meta->namespace, label)) {
			const struct cl_selector *own = kube_select_labels(service->selector);

			if (service->meta.namespace == meta->namespace &&
			    cl_selects(own, &(struct cl_subject){ .labels = meta->labels }))
				selector = kube_select_both(selector, own);
		}
	return selector;
}

static void
add_default_spread(const struct kube *kube, struct kube_job *job)
{
	const struct cl_selector *match = default_selector(kube, &job->pod->meta);
	const struct kube_profile *profile = kube_profile_of(kube, job->spec.scheduler);
	CL_VEC(struct kube_spread) spread = { 0 };

	if (!match || !match->all.count)
		return;
	job->default_spread = !profile || !profile->lists_spread;
	if (job->default_spread) {
		CL_PUSH(spread,
		        (struct kube_spread){ .rule = { NULL, cl_intern(KUBE_HOSTNAME),
		                                        DEFAULT_HOST_SKEW, .soft = true } });
		CL_PUSH(spread,
		        (struct kube_spread){ .rule = { NULL, cl_intern(KUBE_ZONE),
		                                        DEFAULT_ZONE_SKEW, .soft = true } });
	} else {
		CL_APPEND(spread, profile->spread);
	}
	for (size_t i = 0; i < spread.count; i++)
		spread.at[i].rule.match = match;
	KUBE_TAKE(job->spec.spread, spread);
}

static void
resolve_spread(struct kube_job *job)
{
	const struct kube_meta *meta = &job->pod->meta;
	CL_VEC(struct kube_spread) resolved = { 0 };

	CL_EACH (written, job->spec.spread) {
		struct kube_spread spread = *written;
		const struct cl_selector *match =
			kube_select_like(spread.rule.match, meta->labels, spread.same_keys, CL_IN);

		/* The scheduler counts no pods for an empty selector. */
		if (!match->all.count)
			match = kube_select_none();
		spread.rule.match =
			kube_select_both(match, kube_select_one("@namespace", meta->namespace));
		CL_PUSH(resolved, spread);
	}
	KUBE_TAKE(job->spec.spread, resolved);
}

void
kube_resolve_pod_affinity(struct kube *kube, struct kube_job *job)
{
	job->spec.near = resolve_terms(kube, job->spec.near, job);
	job->spec.apart = resolve_terms(kube, job->spec.apart, job);
	if (!job->spec.spread.count)
		add_default_spread(kube, job);
	resolve_spread(job);
}

static bool
same_terms(kube_terms a, kube_terms b, cl_labels labels)
{
	for (size_t i = 0; i < a.count && i < b.count; i++)
		if (a.at[i].by != b.at[i].by || a.at[i].weight != b.at[i].weight ||
		    a.at[i].namespaces.at != b.at[i].namespaces.at ||
		    a.at[i].namespace_selector != b.at[i].namespace_selector ||
		    with_label_keys(&a.at[i], labels) != with_label_keys(&b.at[i], labels))
			return false;
	return a.count == b.count;
}

static bool
same_spread(struct kube_spread a, struct kube_spread b, cl_labels labels)
{
	a.rule.match = kube_select_like(a.rule.match, labels, a.same_keys, CL_IN);
	b.rule.match = kube_select_like(b.rule.match, labels, b.same_keys, CL_IN);
	return memcmp(&a.rule, &b.rule, sizeof(a.rule)) == 0;
}

bool
kube_same_pod_affinity(const struct kube_spec *pod, const struct kube_spec *template,
                       cl_labels labels)
{
	if (pod->spread.count != template->spread.count)
		return false;
	for (size_t i = 0; i < pod->spread.count; i++)
		if (!same_spread(pod->spread.at[i], template->spread.at[i], labels))
			return false;
	return same_terms(pod->near, template->near, labels) &&
	       same_terms(pod->apart, template->apart, labels);
}
