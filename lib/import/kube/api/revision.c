/* Which template each pod in the input was made from. */

#include "import/kube/api/admission.h"
#include "import/kube/read/controller.h"

static bool
has_container(const struct kube_spec *spec, const struct kube_container *wanted)
{
	CL_EACH (container, spec->containers)
		if (container->name == wanted->name)
			return container->limits.at == wanted->limits.at &&
			       (container->written.count ? container->written : container->requests)
			                       .at == wanted->requests.at;
	return false;
}

/* Admission adds those for nodes' conditions, and for extended resources. */
static bool
has_tolerations_of(const struct kube_spec *spec, const struct kube_spec *other)
{
	CL_EACH (toleration, other->tolerations) {
		const char *key = cl_name(toleration->key);

		if (!cl_tolerates(spec->tolerations, toleration) &&
		    !cl_starts_with(key, "node.kubernetes.io/") &&
		    !cl_amount_or(kube_requests(other), cl_resource_find(key), 0))
			return false;
	}
	return true;
}

bool
kube_is_placed_like(const struct kube *kube, const struct kube_pod *pod,
                    const struct kube_controller *controller)
{
	const struct kube_spec *actual = pod->spec;
	struct kube_spec wanted = *controller->spec;

	kube_apply_defaults(kube, &(struct kube_meta){ .namespace = pod->meta.namespace }, &wanted);
	CL_EACH (container, wanted.containers)
		if (!has_container(actual, container))
			return false;
	/* A daemon's node affinity has given way to the name of its node. */
	if (controller->kind != KUBE_DAEMON_SET &&
	    (actual->require.at != wanted.require.at || actual->prefer.at != wanted.prefer.at))
		return false;
	return actual->requests.at == wanted.requests.at && actual->ports.at == wanted.ports.at &&
	       (!actual->priority_class || actual->priority_class == wanted.priority_class) &&
	       has_tolerations_of(actual, &wanted) && has_tolerations_of(&wanted, actual) &&
	       kube_same_pod_affinity(actual, &wanted, pod->meta.labels);
}

/* Whether the pod shows all that the template asks for. Injected containers may stay. */
static bool
resembles(const struct kube *kube, const struct kube_pod *pod,
          const struct kube_controller *controller)
{
	return controller->spec &&
	       !CL_ANY(part, controller->parts,
	               !kube_is_written_part(*part) && !cl_syms_have(pod->parts, *part)) &&
	       kube_is_placed_like(kube, pod, controller);
}

/* Whether the template lacks something that only a template can have given the pod. */
static bool
drops_a_part(const struct kube_controller *controller, const struct kube_pod *pod)
{
	return CL_ANY(part, pod->parts,
	              kube_is_written_part(*part) && !cl_syms_have(controller->parts, *part));
}

/* Whether the live controller says that the pod is of its template. */
static enum cl_answer
is_current(const struct kube_pod *pod, const struct kube_controller *live)
{
	cl_sym hash = kube_hash_label(pod->meta.labels);
	cl_sym generation = kube_label(pod->meta.labels, KUBE_GENERATION);

	if (!live || !live->revision)
		return CL_MAYBE;
	if (hash && live->hash)
		return hash == live->hash ? CL_YES : CL_NO;
	if (generation && live->generation)
		return generation == live->generation ? CL_YES : CL_NO;
	return live->is_updated || live->kind >= KUBE_JOB ? CL_YES : CL_MAYBE;
}

static cl_sym
unknown_revision(const struct kube_pod *pod)
{
	return kube_revision_from(cl_name(kube_hash_label(pod->meta.labels)));
}

/* 0 if the input has no template that the pod is known to be of. */
static cl_sym
known_revision(const struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_controller *live = kube_live_controller(pod->controller);
	const struct kube_controller *owner =
		kube_find_ref(kube, KUBE_CONTROLLERS, pod->meta.owner);
	enum cl_answer current = is_current(pod, live);

	if (pod->meta.recalled)
		return pod->revision == unknown_revision(pod) ? 0 : pod->revision;
	if (owner && owner != pod->controller && owner->revision)
		return owner->revision;
	if (live && (current == CL_YES || (current == CL_MAYBE && resembles(kube, pod, live))))
		return live->revision;
	return 0;
}

static cl_sym
revision_of(const struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_controller *controller = pod->controller;
	const struct kube_controller *live = kube_live_controller(controller);
	cl_sym known = known_revision(kube, pod);

	if (known || !controller->revision)
		return known;
	/* The manifest may go back to a template that only pods still show. */
	if ((!live || live->revision != controller->revision) && resembles(kube, pod, controller) &&
	    !drops_a_part(controller, pod))
		return controller->revision;
	return unknown_revision(pod);
}

/* Without its template, a later manifest can only be compared with the pod's sample. */
static void
keep_evidence(struct kube *kube, const struct kube_pod *pod)
{
	struct kube_pod *sample = kube_sample_of(kube, &pod->meta);

	if (sample && pod->state < CL_COMPLETED &&
	    cl_is_listed(cl_name(pod->meta.owner.kind), " DaemonSet Job ReplicaSet StatefulSet "))
		sample->is_evidence = true;
}

/* The number at the end of its name, or CL_UNSET. */
static int64_t
ordinal_of(const struct kube_pod *pod)
{
	const char *dash = strrchr(cl_name(pod->meta.name), '-');
	int64_t ordinal;

	return dash && cl_label_integer(cl_intern(dash + 1), &ordinal) && ordinal <= INT32_MAX
	               ? ordinal
	               : CL_UNSET;
}

static void
note_hash(struct kube *kube, const struct kube_controller *controller, cl_sym revision, cl_sym hash)
{
	if (hash)
		*cl_map_put(&kube->hashes, cl_pair(kube_controller_name(controller), revision)) =
			hash;
}

void
kube_find_revisions(struct kube *kube)
{
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		const struct kube_controller *deployment = kube_deployment_of(kube, controller);
		struct kube_controller *live = kube_live_controller(controller);

		if (!live)
			continue;
		/* After a rollback, daemons of an earlier generation have the current hash. */
		KUBE_EACH_POD_OF (pod, kube, controller)
			if (live->generation &&
			    live->generation == kube_label(pod->meta.labels, KUBE_GENERATION))
				live->hash = kube_hash_label(pod->meta.labels);
		note_hash(kube, deployment ? deployment : controller, live->revision, live->hash);
	}
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS) {
		if (pod->controller)
			pod->revision = revision_of(kube, pod);
		if (!pod->revision || pod->revision == unknown_revision(pod))
			keep_evidence(kube, pod);
		if (!pod->controller)
			continue;
		note_hash(kube, pod->controller, pod->revision, kube_hash_label(pod->meta.labels));
		if (pod->controller->kind == KUBE_STATEFUL_SET && pod->ordinal == CL_UNSET)
			pod->ordinal = ordinal_of(pod);
	}
}

cl_labels
kube_labels_of_template(const struct kube *kube, const struct kube_controller *template)
{
	const uint64_t *known = cl_map_get(
		&kube->hashes, cl_pair(kube_controller_name(template), template->revision));
	cl_sym hash = known ? (cl_sym)*known : template->revision, name = template->meta.name;
	cl_labels labels = template->pod_labels;

	switch (template->kind) {
	case KUBE_DEPLOYMENT:
		return cl_labels_with(labels, cl_intern(KUBE_TEMPLATE_HASH), hash);
	case KUBE_REPLICA_SET:
		return labels;
	case KUBE_STATEFUL_SET:
	case KUBE_DAEMON_SET:
		return cl_labels_with(labels, cl_intern(KUBE_REVISION_HASH), hash);
	default:
		labels = cl_labels_with(labels, cl_intern("job-name"), name);
		return cl_labels_with(labels, cl_intern("batch.kubernetes.io/job-name"), name);
	}
}
