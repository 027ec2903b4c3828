/* Makes the pods that each controller wants, less those that the input holds already. */
#include "import/kube/api/admission.h"
#include "import/kube/read/controller.h"

/* One controller's work. */
struct making {
	struct kube *kube;
	struct kube_controller *controller;
	struct kube_pod pattern;
	int64_t kept, ordinal;
	struct cl_map served; /* the nodes that have a daemon, or the ordinals that have a member */
};

static struct kube_pod
pattern_of(const struct making *making, const struct kube_controller *template)
{
	const struct kube_controller *controller = making->controller;
	struct kube_meta meta = controller->meta;
	struct kube_spec spec = *template->spec;
	struct kube_pod pod;

	meta.owner = meta.self;
	meta.self.kind = cl_intern("Pod");
	meta.labels = kube_labels_of_template(making->kube, template);
	meta.table = KUBE_PODS;
	meta.before = NULL;
	meta.excerpt = NULL;
	meta.recalled = false;
	meta.live = false;
	meta.created = CL_UNSET;
	if (template->node)
		spec.require = kube_select_product(
			spec.require, kube_select_only(kube_select_one("@name", template->node)));
	pod = kube_pod_default(meta, cl_share(&spec, sizeof(spec)), template->annotations);
	pod.controller = controller;
	pod.revision = template->revision;
	pod.time_limit = controller->deadline;
	pod.hold = controller->queue && controller->gated;
	return pod;
}

static bool
runs_on(const struct kube_spec *spec, const struct cl_node *node, bool is_there)
{
	struct cl_subject subject = cl_node_subject(node);
	bool selected = !spec->require.count;

	CL_EACH (taint, node->taints)
		if ((is_there ? taint->effect == CL_NO_EXECUTE
		              : taint->effect != CL_PREFER_NO_SCHEDULE) &&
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

static cl_sym
daemon_node(const struct kube_pod *pod)
{
	if (pod->node || !pod->spec->named_nodes.count)
		return pod->node;
	return pod->spec->named_nodes.at[0];
}

/* Whatever its strategy, a DaemonSet removes its pods from the nodes that it no longer suits. */
static bool
is_banished(const struct making *making, const struct kube_pod *pod)
{
	const struct cl_model *model = cl_import_model(making->kube->import);
	struct kube_spec spec = with_daemon_tolerations(*making->pattern.spec);

	return cl_model_has_node(model, daemon_node(pod)) &&
	       !runs_on(&spec,
	                &model->nodes.at[cl_model_find(model, CL_KIND_NODE, daemon_node(pod))],
	                true);
}

/* Members below the partition stay on the template that they have. */
static bool
is_held_back(const struct kube_controller *controller, int64_t ordinal)
{
	return controller->partition && ordinal - controller->first_ordinal < controller->partition;
}

static bool
is_replaced(const struct making *making, const struct kube_pod *pod)
{
	const struct kube_controller *controller = making->controller;

	if (controller->meta.live || pod->revision == controller->revision ||
	    controller->kind == KUBE_REPLICA_SET)
		return false;
	if (controller->strategy == CL_ON_DELETE)
		return controller->kind == KUBE_DAEMON_SET && is_banished(making, pod);
	return !controller->paused && !is_held_back(controller, pod->ordinal);
}

/* Counts the pods that stay. A changed manifest is shown as its rollout would end. */
static void
review_pods(struct making *making)
{
	struct kube_controller *controller = making->controller;
	bool waits_for_exit =
		controller->kind == KUBE_STATEFUL_SET || controller->kind == KUBE_DAEMON_SET;

	KUBE_EACH_POD_OF (pod, making->kube, controller) {
		if (!kube_is_active(pod) && !pod->returns &&
		    !(waits_for_exit && pod->state == CL_EVICTING))
			continue;
		if (is_replaced(making, pod)) {
			pod->release = CL_REPLACED;
			controller->released = true;
			controller->live_replicas = 0;
			continue;
		}
		making->kept++;
		if (controller->kind == KUBE_DAEMON_SET)
			cl_map_put(&making->served, daemon_node(pod));
		else if (pod->ordinal != CL_UNSET)
			cl_map_put(&making->served, (uint64_t)pod->ordinal);
	}
}

/* The pod at this index is no part of the release if the live controller wanted it as it is. */
static struct kube_pod *
add_pod(const struct making *making, const struct kube_pod *pattern, cl_sym name, int64_t index)
{
	const struct kube_controller *live = kube_live_controller(making->controller);
	struct kube_pod *pod = kube_add_pod(making->kube, pattern, name);

	if (index >= making->controller->live_replicas || pod->revision != live->revision ||
	    making->controller->suspended != live->suspended)
		pod->release = CL_ADDED;
	return pod;
}

/* The pods that a controller makes while it may not use its manifest's template. */
static struct kube_pod
earlier_pattern(const struct making *making)
{
	const struct kube_controller *live = kube_live_controller(making->controller);

	return live && live->spec ? pattern_of(making, live) : making->pattern;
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
	return cl_internf("%s-%lld", cl_name(making->controller->meta.name),
	                  (long long)making->ordinal++);
}

static void
make_replicas(struct making *making)
{
	for (int64_t count = making->kept; count < making->controller->replicas;) {
		cl_sym name = next_name(making);

		if (!kube_is_name_taken(making->kube,
		                        kube_qualify(making->pattern.meta.namespace, name)))
			add_pod(making, &making->pattern, name, count++);
	}
}

/* Kueue admits all of a Job's pods at once, so they are the tasks of one job. */
static void
make_queued_job(struct making *making)
{
	const struct kube_controller *controller = making->controller;
	struct kube_pod *pod =
		add_pod(making, &making->pattern, controller->meta.name, controller->replicas - 1);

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

	CL_APPEND(mounts, spec.mounts);
	CL_EACH (template, making->controller->claim_templates) {
		struct kube_mount mount = *template;

		mount.claim = cl_internf("%s-%s", cl_name(mount.claim), cl_name(pod->meta.name));
		CL_PUSH(mounts, mount);
	}
	KUBE_TAKE(spec.mounts, mounts);
	pod->spec = cl_share(&spec, sizeof(spec));
}

static void
make_members(struct making *making)
{
	const struct kube_controller *controller = making->controller;
	struct kube_pod earlier = earlier_pattern(making);

	making->ordinal = controller->first_ordinal;
	for (int64_t i = 0; i < controller->replicas; i++) {
		int64_t ordinal = making->ordinal;
		cl_sym name = next_name(making);
		const struct kube_pod *old = find_pod(making, name);

		if (cl_map_get(&making->served, (uint64_t)ordinal))
			continue;
		if (old && old->meta.live && old->state < CL_COMPLETED &&
		    old->release != CL_REPLACED)
			continue;
		struct kube_pod *pod = add_pod(
			making, is_held_back(controller, ordinal) ? &earlier : &making->pattern,
			name, i);
		pod->ordinal = ordinal;
		pod->meta.labels =
			cl_labels_with(pod->meta.labels, cl_intern("apps.kubernetes.io/pod-index"),
		                       cl_internf("%lld", (long long)ordinal));
		pod->meta.labels = cl_labels_with(
			pod->meta.labels, cl_intern("statefulset.kubernetes.io/pod-name"), name);
		mount_claims(making, pod);
	}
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

		if (node->removed || cl_map_get(&making->served, node->name) ||
		    !runs_on(&spec, node, false) ||
		    (controller->node && controller->node != node->name))
			continue;
		own.require = kube_select_only(kube_select_one("@name", node->name));
		own.named_nodes = cl_syms_with((cl_syms){ 0 }, node->name);
		own.names_nodes = true;
		cl_sym name =
			cl_internf("%s-%s", cl_name(controller->meta.name), cl_name(node->name));

		add_pod(making, &making->pattern, name, 0)->spec = cl_share(&own, sizeof(own));
	}
}

static void
make_pods(struct kube *kube, struct kube_controller *controller)
{
	struct making making = { .kube = kube, .controller = controller };

	making.pattern = pattern_of(&making, controller);
	/* It makes no ReplicaSet while it is paused, not even its first. */
	if (controller->paused && !kube_live_controller(controller) &&
	    !kube_index_first(&kube->owned, kube_ref_key(controller->meta.self)))
		return;
	if (controller->paused)
		making.pattern = earlier_pattern(&making);
	review_pods(&making);
	if (controller->kind == KUBE_DAEMON_SET)
		make_daemons(&making);
	else if (controller->kind == KUBE_STATEFUL_SET)
		make_members(&making);
	else if (controller->kind >= KUBE_JOB && controller->queue && !making.kept)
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
	       (controller->kind == KUBE_REPLICA_SET &&
	        kube_find_ref(kube, KUBE_CONTROLLERS, controller->meta.owner));
}

/* An earlier import has made the pods of its own controllers, for the nodes that it knew. */
static bool
has_news(const struct kube *kube, const struct kube_controller *controller)
{
	return !controller->meta.recalled || controller->released ||
	       (controller->kind == KUBE_DAEMON_SET && kube->tables[KUBE_NODES].count);
}

static int
check_total(const struct kube *kube, struct cl_error *err)
{
	int64_t nodes = (int64_t)cl_import_model(kube->import)->nodes.count, total = 0;

	KUBE_EACH (const struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		if (controller->meta.live && controller->kind == KUBE_DAEMON_SET)
			continue;
		total += controller->kind == KUBE_DAEMON_SET ? nodes : controller->replicas;
		if (total > KUBE_MAX_REPLICAS) {
			cl_error_set(err, "the controllers want more than the limit of %d pods",
			             KUBE_MAX_REPLICAS);
			return kube_locate_error(&controller->meta, err);
		}
		if (cl_import_has_room(kube->import, total, err) < 0)
			return kube_locate_error(&controller->meta, err);
	}
	return 0;
}

int
kube_make_pods(struct kube *kube, struct cl_error *err)
{
	if (check_total(kube, err) < 0)
		return -1;
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS)
		if (controller->spec && controller->replicas && !is_spoken_for(kube, controller) &&
		    has_news(kube, controller))
			make_pods(kube, controller);
	return 0;
}
