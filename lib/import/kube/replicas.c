/* Makes the pods that each controller wants, less those that the input holds already. */
#include <string.h>

#include "import/kube/admission.h"
#include "import/kube/controller.h"
#include "import/kube/neighbours.h"

/* One controller's work. */
struct making {
	struct kube *kube;
	const struct kube_controller *controller;
	struct kube_pod pattern;
	int64_t kept, ordinal;
	struct cl_map served; /* a DaemonSet's nodes that have its pod */
};

static void
index_pods(struct kube *kube, struct kube_index *owned)
{
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS) {
		const struct kube_controller *controller = kube_controller_of(kube, &pod->meta);

		if (controller)
			kube_index_add(owned, kube_ref_key(controller->meta.self), pod);
	}
}

static bool
has_container(const struct kube_spec *spec, const struct kube_container *wanted)
{
	CL_EACH (container, spec->containers)
		if (container->name == wanted->name)
			return (container->written.count ? container->written : container->requests)
			               .at == wanted->requests.at;
	return false;
}

/* Whether the pod asks the scheduler for what the template does. Injected containers may stay. */
static bool
is_up_to_date(const struct making *making, const struct kube_pod *pod)
{
	struct kube_spec wanted = *making->pattern.spec;
	const struct kube_spec *actual = pod->spec;

	kube_apply_defaults(making->kube, &making->pattern.meta, &wanted);
	CL_EACH (container, wanted.containers)
		if (!has_container(actual, container))
			return false;
	if (making->controller->maker != KUBE_DAEMON_SET && actual->require.at != wanted.require.at)
		return false;
	return actual->requests.at == wanted.requests.at && actual->ports.at == wanted.ports.at &&
	       kube_same_neighbours(actual, &wanted, pod->meta.labels);
}

static cl_sym
daemon_node(const struct kube_pod *pod)
{
	if (pod->node || !pod->spec->named_nodes.count)
		return pod->node;
	return pod->spec->named_nodes.at[0];
}

/* Counts the pods that stay. A changed manifest is judged by the end of its rollout. */
static void
review_pods(struct making *making, const struct kube_index *owned)
{
	const struct kube_controller *controller = making->controller;
	bool waits_for_exit =
		controller->maker == KUBE_STATEFUL_SET || controller->maker == KUBE_DAEMON_SET;
	int64_t replaced = 0;

	KUBE_EACH_UNDER (struct kube_pod, pod, owned, kube_ref_key(controller->meta.self)) {
		if (!kube_is_active(pod) && !(waits_for_exit && pod->state == CL_EVICTING))
			continue;
		if (!controller->meta.live && !is_up_to_date(making, pod)) {
			pod->state = CL_CANCELLED;
			replaced++;
			continue;
		}
		making->kept++;
		cl_map_put(&making->served, daemon_node(pod));
	}
	if (replaced)
		kube_warn(making->kube, &controller->meta,
		          "its template has changed, so %lld of its pods are taken as replaced",
		          (long long)replaced);
}

static const struct kube_pod *
find_pod(const struct making *making, cl_sym name)
{
	return kube_find(making->kube, KUBE_PODS, "Pod",
	                 kube_qualify(making->pattern.meta.namespace, name));
}

static cl_sym
next_name(struct making *making)
{
	return kube_format("%s-%lld", cl_name(making->controller->meta.name),
	                   (long long)making->ordinal++);
}

static void
make_replicas(struct making *making)
{
	for (int64_t count = making->kept; count < making->controller->replicas;) {
		cl_sym name = next_name(making);

		if (!kube_is_name_taken(making->kube,
		                        kube_qualify(making->pattern.meta.namespace, name))) {
			kube_add_pod(making->kube, &making->pattern, name);
			count++;
		}
	}
}

/* Kueue admits all of a Job's pods at once, so they are the tasks of one job. */
static void
make_queued_job(struct making *making)
{
	const struct kube_controller *controller = making->controller;
	struct kube_pod *pod = kube_add_pod(making->kube, &making->pattern, controller->meta.name);

	pod->tasks = (int32_t)controller->replicas;
	pod->min = controller->min < controller->replicas ? (int32_t)controller->min : 0;
	pod->meta.created = controller->meta.created;
}

/* Each member of a StatefulSet has claims of its own, named TEMPLATE-POD. */
static void
mount_claims(const struct making *making, struct kube_pod *pod)
{
	struct kube_spec spec = *pod->spec;
	CL_VEC(struct kube_mount) mounts = { 0 };

	CL_EACH (mount, spec.mounts)
		CL_PUSH(mounts, *mount);
	CL_EACH (template, making->controller->claim_templates) {
		struct kube_mount mount = *template;

		mount.claim = kube_format("%s-%s", cl_name(mount.claim), cl_name(pod->meta.name));
		CL_PUSH(mounts, mount);
	}
	KUBE_TAKE(spec.mounts, mounts);
	pod->spec = cl_share(&spec, sizeof(spec));
}

static void
make_members(struct making *making)
{
	const struct kube_controller *controller = making->controller;

	making->ordinal = controller->first_ordinal;
	for (int64_t i = 0; i < controller->replicas; i++) {
		cl_sym name = next_name(making);
		const struct kube_pod *old = find_pod(making, name);
		struct kube_pod *pod;

		if (old && old->meta.live && old->state < CL_COMPLETED)
			continue;
		pod = kube_add_pod(making->kube, &making->pattern, name);
		pod->meta.labels = cl_labels_with(
			pod->meta.labels, cl_intern("statefulset.kubernetes.io/pod-name"), name);
		mount_claims(making, pod);
	}
}

static bool
runs_on(const struct kube_spec *spec, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);
	bool selected = !spec->require.count;

	CL_EACH (taint, node->taints)
		if (taint->effect != CL_PREFER_NO_SCHEDULE &&
		    !cl_tolerates(spec->tolerations, taint))
			return false;
	CL_EACH (selector, spec->require)
		selected |= cl_selects(*selector, &subject);
	return selected;
}

static struct kube_spec
with_daemon_tolerations(struct kube_spec spec)
{
	static const char *const outages[] = { "not-ready", "unreachable", NULL };
	static const char *const strains[] = { "disk-pressure", "memory-pressure", "pid-pressure",
		                               "unschedulable", NULL };
	static const char *const network[] = { "network-unavailable", NULL };

	kube_tolerate_conditions(&spec, outages, CL_NO_EXECUTE);
	kube_tolerate_conditions(&spec, strains, CL_NO_SCHEDULE);
	if (spec.host_network)
		kube_tolerate_conditions(&spec, network, CL_NO_SCHEDULE);
	return spec;
}

static void
make_daemons(struct making *making)
{
	const struct cl_model *model = cl_import_model(making->kube->import);
	const struct kube_controller *controller = making->controller;
	struct kube_spec spec = with_daemon_tolerations(*making->pattern.spec);

	if (!model->nodes.count)
		kube_warn(making->kube, &controller->meta,
		          "it makes no pods, as the input has no nodes");
	CL_EACH (node, model->nodes) {
		struct kube_spec own = spec;
		cl_sym name;

		if (node->removed || cl_map_get(&making->served, node->name) ||
		    !runs_on(&spec, node) || (controller->node && controller->node != node->name))
			continue;
		own.require = kube_select_only(kube_select_one("@name", node->name));
		own.named_nodes = kube_syms_with((cl_syms){ 0 }, node->name);
		own.names_nodes = true;
		name = kube_format("%s-%s", cl_name(controller->meta.name), cl_name(node->name));
		kube_add_pod(making->kube, &making->pattern, name)->spec =
			cl_share(&own, sizeof(own));
	}
}

static struct kube_pod
pattern_of(const struct kube_controller *controller)
{
	struct kube_meta meta = controller->meta;
	struct kube_spec spec = *controller->spec;
	struct kube_pod pod;

	meta.owner = meta.self;
	meta.self.kind = cl_intern("Pod");
	meta.labels = controller->pod_labels;
	meta.live = false;
	meta.created = CL_UNSET;
	if (controller->maker >= KUBE_JOB) {
		meta.labels = cl_labels_with(meta.labels, cl_intern("job-name"), meta.name);
		meta.labels = cl_labels_with(meta.labels, cl_intern("batch.kubernetes.io/job-name"),
		                             meta.name);
	}
	if (controller->node)
		spec.require = kube_select_product(
			spec.require, kube_select_only(kube_select_one("@name", controller->node)));
	pod = kube_pod_default(meta, cl_share(&spec, sizeof(spec)), controller->hints);
	pod.time_limit = controller->deadline;
	/* Kueue suspends a Job until it admits it. */
	pod.hold = controller->queue ? controller->gated : controller->suspended;
	return pod;
}

static void
make_pods(struct kube *kube, const struct kube_controller *controller,
          const struct kube_index *owned)
{
	struct making making = { .kube = kube,
		                 .controller = controller,
		                 .pattern = pattern_of(controller) };

	review_pods(&making, owned);
	if (controller->maker == KUBE_DAEMON_SET)
		make_daemons(&making);
	else if (controller->maker == KUBE_STATEFUL_SET)
		make_members(&making);
	else if (controller->maker >= KUBE_JOB && controller->queue && !making.kept)
		make_queued_job(&making);
	else
		make_replicas(&making);
	cl_map_free(&making.served);
}

/* A Deployment speaks for its ReplicaSets, and a Workload for its Job. */
static bool
is_spoken_for(const struct kube *kube, const struct kube_controller *controller)
{
	return controller->has_workload ||
	       (controller->maker == KUBE_REPLICA_SET &&
	        kube_find_ref(kube, KUBE_CONTROLLERS, controller->meta.owner));
}

/* Records do not keep enough of a pod to tell whether a template would replace it. */
static void
warn_of_records(struct kube *kube)
{
	const struct cl_model *model = cl_import_model(kube->import);

	CL_EACH (job, model->jobs) {
		const char *owner = cl_name(job->traits->controller), *slash = strchr(owner, '/');
		struct kube_meta pod = { .labels = job->owner->labels };
		const struct kube_controller *controller;

		if (!slash || cl_is_finished(job))
			continue;
		pod.owner.kind = cl_intern_bytes(owner, (size_t)(slash - owner));
		pod.owner.id = kube_qualify(job->owner->namespace, cl_intern(slash + 1));
		if ((controller = kube_controller_of(kube, &pod)))
			kube_warn(kube, &controller->meta,
			          "its pods come on top of those in the records; give the dump "
			          "itself");
	}
}

static int
check_total(const struct kube *kube, struct cl_error *err)
{
	int64_t nodes = (int64_t)cl_import_model(kube->import)->nodes.count, total = 0;

	KUBE_EACH (const struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		if (controller->meta.live && controller->maker == KUBE_DAEMON_SET)
			continue;
		total += controller->maker == KUBE_DAEMON_SET ? nodes : controller->replicas;
		if (total > KUBE_MAX_REPLICAS) {
			cl_error_set(err, "the controllers want more than the limit of %d pods",
			             KUBE_MAX_REPLICAS);
			return kube_blame(&controller->meta, err);
		}
		if (cl_import_has_room(kube->import, total, err) < 0)
			return kube_blame(&controller->meta, err);
	}
	return 0;
}

int
kube_make_pods(struct kube *kube, struct cl_error *err)
{
	struct kube_index owned = { 0 };

	if (check_total(kube, err) < 0)
		return -1;
	warn_of_records(kube);
	index_pods(kube, &owned);
	KUBE_EACH (const struct kube_controller, controller, kube, KUBE_CONTROLLERS)
		if (controller->spec && controller->replicas && !is_spoken_for(kube, controller))
			make_pods(kube, controller, &owned);
	kube_index_free(&owned);
	return 0;
}
