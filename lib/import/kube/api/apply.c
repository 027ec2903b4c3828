/* What each controller wants once the manifests are applied, and its record. */

#include "import/kube/read/controller.h"

/* A ReplicaSet with pods is newer than one without, and otherwise the later one is. */
static bool
is_newer(const struct kube_controller *set, const struct kube_controller *other)
{
	if (!set->replicas != !other->replicas)
		return set->replicas > 0;
	return set->meta.created >= other->meta.created;
}

static struct kube_controller *
deployment_from(struct kube *kube, const struct kube_index *sets, const struct kube_controller *any)
{
	const struct kube_controller *newest = any;
	struct kube_ref name = any->meta.owner;
	struct kube_controller *deployment;
	int64_t total = 0;

	KUBE_EACH_UNDER (const struct kube_controller, set, sets, name.id) {
		total += set->replicas;
		if (is_newer(set, newest))
			newest = set;
	}
	deployment = cl_arena_copy(&kube->arena, newest, sizeof(*newest));
	deployment->kind = KUBE_DEPLOYMENT;
	deployment->meta.self = name;
	deployment->meta.owner = (struct kube_ref){ 0 };
	deployment->meta.name = cl_intern(strchr(cl_name(name.id), '/') + 1);
	deployment->replicas = newest->owner_replicas ? newest->owner_replicas : total;
	deployment->meta.excerpt = NULL;
	deployment->hash = 0;
	return deployment;
}

/* A live Deployment that the input lacks shows in its ReplicaSets. */
static void
imply_deployments(struct kube *kube)
{
	struct kube_index sets = { 0 };

	KUBE_EACH (struct kube_controller, set, kube, KUBE_CONTROLLERS)
		if (set->kind == KUBE_REPLICA_SET &&
		    kube_sym_is(set->meta.owner.kind, "Deployment"))
			kube_index_add(&sets, set->meta.owner.id, set);
	CL_EACH (link, sets.links) {
		const struct kube_controller *set = link->object;
		struct kube_controller *given =
			kube_find_ref(kube, KUBE_CONTROLLERS, set->meta.owner);

		if (!given)
			kube_store(kube, KUBE_CONTROLLERS, deployment_from(kube, &sets, set),
			           false);
		else if (!kube_live_controller(given))
			given->meta.before = &deployment_from(kube, &sets, set)->meta;
	}
	kube_index_free(&sets);
}

static void
index_pods(struct kube *kube)
{
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS) {
		pod->controller = kube_controller_of(kube, &pod->meta);
		if (pod->controller)
			kube_index_add(&kube->owned, kube_ref_key(pod->controller->meta.self), pod);
	}
}

static void
attach_autoscalers(struct kube *kube)
{
	KUBE_EACH (const struct kube_autoscaler, autoscaler, kube, KUBE_AUTOSCALERS) {
		struct kube_controller *target =
			kube_find(kube, KUBE_CONTROLLERS, cl_name(autoscaler->target_kind),
		                  kube_qualify(autoscaler->meta.namespace, autoscaler->target));

		if (target && target->kind <= KUBE_STATEFUL_SET)
			target->autoscaler = autoscaler;
	}
}

/* An autoscaler leaves alone what has been scaled to nothing. */
static int64_t
within_bounds(int64_t replicas, const struct kube_autoscaler *autoscaler)
{
	return autoscaler && replicas ? CL_MIN(CL_MAX(replicas, autoscaler->min), autoscaler->max)
	                              : replicas;
}

static int64_t
count_pods(const struct kube *kube, const struct kube_controller *controller)
{
	int64_t count = 0;

	KUBE_EACH_POD_OF (pod, kube, controller)
		count += kube_is_active(pod) || pod->returns ||
		         (pod->state == CL_EVICTING && controller->kind == KUBE_STATEFUL_SET);
	return count;
}

static bool
same_rollout(const struct kube_controller *a, const struct kube_controller *b)
{
	return a->revision == b->revision && a->strategy == b->strategy &&
	       kube_same_portion(a->max_surge, b->max_surge) &&
	       kube_same_portion(a->max_unavailable, b->max_unavailable) &&
	       a->first_ordinal == b->first_ordinal && a->partition == b->partition &&
	       a->parallel == b->parallel && a->paused == b->paused && a->suspended == b->suspended;
}

/* The record that an earlier import wrote for it, or NULL. */
static const struct cl_controller *
record_of(const struct kube *kube, const struct kube_controller *controller)
{
	const struct cl_model *model = cl_import_model(kube->import);
	cl_id id = cl_model_find(model, CL_KIND_CONTROLLER, kube_controller_name(controller));

	return id == CL_NONE ? NULL : &model->controllers.at[id];
}

static void
apply(const struct kube *kube, struct kube_controller *controller)
{
	const struct kube_controller *live = kube_live_controller(controller);
	const struct kube_autoscaler *autoscaler = controller->autoscaler, *earlier = autoscaler;
	const struct cl_controller *record = record_of(kube, controller);
	int64_t count = live ? live->replicas : count_pods(kube, controller);

	/* A program may have changed the count since. The earlier import only kept it in bounds. */
	if (live && live->meta.recalled && record &&
	    !(controller->omits_replicas && live != controller &&
	      record->replicas == within_bounds(count, autoscaler))) {
		count = record->replicas;
		if (live == controller)
			controller->replicas = count;
	}
	/* A manifest answers for the pods that its autoscaler has yet to ask for. */
	if (!controller->meta.live && controller->omits_replicas)
		earlier = NULL;
	else if (autoscaler && !autoscaler->meta.live)
		earlier = (const struct kube_autoscaler *)autoscaler->meta.before;
	if (controller->omits_replicas && (live || count))
		controller->replicas = count;
	/* To apply a manifest does not undo kubectl rollout pause. */
	if (live && controller->omits_paused)
		controller->paused = live->paused;
	/* A Job that is under way keeps its progress. One that has ended is taken to run anew. */
	if (live && live->kind == KUBE_JOB && live->replicas) {
		controller->replicas = CL_MIN(controller->replicas, live->unfinished);
		controller->retries = CL_MIN(controller->retries, live->retries);
	}
	controller->replicas = within_bounds(controller->replicas, autoscaler);
	controller->live_replicas = live ? within_bounds(count, earlier) : 0;
	controller->released = !live || controller->replicas != controller->live_replicas ||
	                       !same_rollout(controller, live);
}

void
kube_apply_controllers(struct kube *kube)
{
	imply_deployments(kube);
	kube_validate_controllers(kube);
	index_pods(kube);
	attach_autoscalers(kube);
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS)
		apply(kube, controller);
	kube_find_revisions(kube);
	kube_doubt_unseen_jobs(kube);
}

cl_sym
kube_controller_name(const struct kube_controller *controller)
{
	const struct kube_meta *meta = &controller->meta;

	return cl_internf("%s/%s/%s", cl_name(meta->namespace), cl_name(meta->self.kind),
	                  cl_name(meta->name));
}

static void
write_count(struct cl_text *out, const char *key, int64_t count)
{
	if (count)
		cl_json_integer(out, key, count);
}

static void
write_flag(struct cl_text *out, const char *key, bool flag)
{
	if (flag)
		cl_json_bool(out, key, true);
}

static void
write_controller(struct cl_text *out, const struct kube_controller *controller,
                 const struct cl_controller *earlier)
{
	cl_write_start(out, "controller", kube_controller_name(controller));
	cl_json_string(out, "type", kube_controller_kinds[CL_MIN(controller->kind, KUBE_JOB)]);
	cl_write_sym(out, "revision", controller->revision);
	if (controller->kind != KUBE_DAEMON_SET)
		cl_json_integer(out, "replicas", controller->replicas);
	if (controller->strategy)
		cl_json_string(out, "strategy", kube_strategies[controller->strategy]);
	kube_write_portion(out, "max_surge", controller->max_surge);
	kube_write_portion(out, "max_unavailable", controller->max_unavailable);
	write_count(out, "first_ordinal", controller->first_ordinal);
	write_count(out, "partition", controller->partition);
	write_flag(out, "parallel", controller->parallel);
	write_flag(out, "paused", controller->paused);
	bool released = controller->released || (earlier && earlier->released);

	write_flag(out, "released", released);
	write_flag(out, "reapplied", !released && kube_live_controller(controller) != controller);
	write_count(out, "retries", controller->retries);
	write_flag(out, "counts_evictions",
	           controller->kind >= KUBE_JOB && !controller->queue &&
	                   controller->on_eviction == KUBE_COUNT_FAILURE);
	write_flag(out, "has_claims", controller->autoscaler && controller->claim_templates.count);
	if (controller->kind == KUBE_DAEMON_SET && controller->spec &&
	    controller->spec->require.count) {
		cl_json_array(out, "require");
		CL_EACH (selector, controller->spec->require)
			kube_write_selector(out, NULL, *selector);
		cl_json_array_end(out);
	}
	if (controller->autoscaler) {
		cl_json_integer(out, "min_replicas", controller->autoscaler->min);
		cl_json_integer(out, "max_replicas", controller->autoscaler->max);
	}
}

/* A target that is missing, or of a kind that is not read, is known only by its autoscaler. */
static int
emit_unknown_targets(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_autoscaler, autoscaler, kube, KUBE_AUTOSCALERS) {
		const char *kind = cl_name(autoscaler->target_kind);
		cl_sym namespace = autoscaler->meta.namespace;
		cl_sym name = cl_internf("%s/%s/%s", cl_name(namespace), kind,
		                         cl_name(autoscaler->target));

		if (kube_find(kube, KUBE_CONTROLLERS, kind,
		              kube_qualify(namespace, autoscaler->target)) ||
		    cl_model_find(cl_import_model(kube->import), CL_KIND_CONTROLLER, name) !=
		            CL_NONE)
			continue;
		cl_write_start(&kube->out, "controller", name);
		if (!strcmp(kind, "Deployment") || !strcmp(kind, "StatefulSet"))
			cl_json_string(&kube->out, "type", kind);
		cl_json_integer(&kube->out, "replicas", 0);
		cl_json_integer(&kube->out, "min_replicas", autoscaler->min);
		cl_json_integer(&kube->out, "max_replicas", autoscaler->max);
		if (kube_emit(kube, &autoscaler->meta, err) < 0)
			return -1;
	}
	return 0;
}

int
kube_emit_controllers(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		struct kube_meta meta = controller->meta;

		if (kube_deployment_of(kube, controller) ||
		    (controller->kind == KUBE_CRON_JOB && !controller->replicas))
			continue;
		meta.recalled &= !controller->autoscaler || controller->autoscaler->meta.recalled;
		write_controller(&kube->out, controller, record_of(kube, controller));
		if (kube_emit(kube, &meta, err) < 0)
			return -1;
	}
	return emit_unknown_targets(kube, err);
}
