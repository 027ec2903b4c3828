/*
 * Manifests over the records of an earlier import. That one kept excerpts of its objects, which
 * are read again, and its jobs stand in for the pods. What is recalled so is not written twice.
 */
#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/read/controller.h"

static int
emit_excerpt(struct kube *kube, const struct kube_meta *meta, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	cl_write_start(out, KUBE_EXCERPT,
	               cl_internf("%s/%s", cl_name(meta->self.kind), cl_name(meta->self.id)));
	/* These are digests of fields that the excerpt leaves out. */
	if (meta->table == KUBE_CONTROLLERS)
		cl_write_sym(out, "revision", ((const struct kube_controller *)meta)->revision);
	if (meta->table == KUBE_PODS)
		cl_write_syms(out, "parts", ((const struct kube_pod *)meta)->parts);
	if (meta->table == KUBE_DEVICE_CLAIMS &&
	    ((const struct kube_device_claim *)meta)->is_private)
		cl_json_bool(out, "private", true);
	cl_json_raw(out, "object", meta->excerpt, strlen(meta->excerpt));
	return kube_emit(kube, meta, err);
}

static bool
is_needed_later(const struct kube *kube, const struct kube_meta *meta)
{
	const struct kube_controller *set = (const struct kube_controller *)meta, *deployment;

	if (meta->table == KUBE_PODS)
		return ((const struct kube_pod *)meta)->is_evidence || !meta->owner.kind;
	/* A Deployment keeps ten ReplicaSets as its history. */
	return meta->table != KUBE_CONTROLLERS || set->replicas ||
	       !(deployment = kube_deployment_of(kube, set)) || !deployment->meta.excerpt;
}

int
kube_emit_excerpts(struct kube *kube, struct cl_error *err)
{
	for (enum kube_table table = 0; table < KUBE_TABLES; table++)
		KUBE_EACH (const struct kube_meta, meta, kube, table)
			if (meta->excerpt && is_needed_later(kube, meta) &&
			    emit_excerpt(kube, meta, err) < 0)
				return -1;
	return 0;
}

static int
recall(struct kube *kube, const json_t *record, struct cl_error *err)
{
	struct kube_reader reader = { .kube = kube, .root = record, .err = err };
	const json_t *object = kube_object(&reader, record, "object");
	cl_sym name = kube_required_sym(&reader, record, "name");
	cl_sym revision = kube_sym(&reader, record, "revision");
	cl_syms parts = kube_syms(&reader, record, "parts");
	struct kube_meta *meta;

	if (reader.failed || !(meta = kube_read_excerpt(kube, object, cl_name(name), err)))
		return cl_error_prefix(err, "the record " KUBE_EXCERPT " \"%s\"", cl_name(name));
	if (meta->table == KUBE_CONTROLLERS)
		((struct kube_controller *)meta)->revision = revision;
	if (meta->table == KUBE_DEVICE_CLAIMS)
		((struct kube_device_claim *)meta)->is_private =
			json_is_true(json_object_get(record, "private"));
	if (meta->table != KUBE_PODS)
		return kube_keep(kube, meta, err);
	((struct kube_pod *)meta)->parts = parts;
	if (meta->owner.kind)
		kube_add_sample(kube, (struct kube_pod *)meta);
	return 0;
}

int
kube_recall_objects(struct kube *kube, struct cl_error *err)
{
	const char *text;

	while ((text = cl_next_unknown_record(&kube->import->reader, &kube->records_seen))) {
		struct cl_tree tree;
		int status = 0;

		if (cl_parse((struct cl_slice){ text, strlen(text) }, kube->first, &tree, err) < 0)
			return -1;
		if (strcmp(json_string_value(json_object_get(tree.root, "kind")), KUBE_EXCERPT) ==
		    0)
			status = recall(kube, tree.root, err);
		cl_tree_release(&tree);
		if (status < 0)
			return -1;
	}
	return 0;
}

/* What follows the first slash, or else all. */
static cl_sym
after_slash(cl_sym path)
{
	const char *slash = strchr(cl_name(path), '/');

	return slash ? cl_intern(slash + 1) : path;
}

static struct kube_meta
meta_of(const struct kube *kube, const struct cl_job *job)
{
	const char *owner = cl_name(job->lifecycle->kube_owner);
	struct kube_meta meta = { .self = { cl_intern("Pod"), job->name },
		                  .table = KUBE_PODS,
		                  .name = after_slash(job->name),
		                  .namespace = job->owner->namespace,
		                  .labels = job->owner->labels,
		                  .created = job->submit,
		                  .origin = kube->first,
		                  .live = true,
		                  .recalled = true };

	if (*owner)
		meta.owner =
			(struct kube_ref){ cl_intern_bytes(owner, strcspn(owner, "/")),
			                   kube_qualify(meta.namespace,
			                                after_slash(job->lifecycle->kube_owner)) };
	return meta;
}

static struct kube_pod
pod_of(struct kube *kube, const struct cl_job *job, const struct cl_map *hosts)
{
	static const struct kube_annotations none;
	struct kube_meta meta = meta_of(kube, job);
	const struct kube_pod *sample = kube_sample_of(kube, &meta);
	struct kube_spec spec = sample ? *sample->spec : (struct kube_spec){ .priority = CL_UNSET };
	struct kube_pod pod;
	CL_VEC(struct kube_mount) mounts = { 0 };

	CL_EACH (claim, job->constraints->kube->claims)
		CL_PUSH(mounts, (struct kube_mount){ .claim = after_slash(*claim) });
	KUBE_TAKE(spec.mounts, mounts);
	spec.named_nodes = job->constraints->kube->named_nodes;
	pod = kube_pod_default(meta, cl_share(&spec, sizeof(spec)), &none);
	pod.state = job->state;
	pod.revision = job->lifecycle->revision;
	pod.ordinal = job->extra->ordinal;
	pod.release = job->extra->release;
	if (sample)
		pod.parts = sample->parts;
	if (job->placement)
		pod.node = cl_host_name(&kube->import->reader, hosts, job->placement->at);
	return pod;
}

int
kube_recall_pods(struct kube *kube, struct cl_error *err)
{
	struct cl_map hosts = { 0 };
	int status = 0;

	cl_index_hosts(&kube->import->reader, &hosts);
	CL_EACH (job, cl_import_model(kube->import)->jobs) {
		struct kube_pod pod;

		if (status < 0 || !job->constraints->kube || !job->owner->namespace)
			continue;
		pod = pod_of(kube, job, &hosts);
		status = kube_keep(kube, cl_arena_copy(&kube->arena, &pod, sizeof(pod)), err);
	}
	cl_map_free(&hosts);
	CL_EACH (each, kube->given)
		kube->import->reader.amends |= (*each)->recalled;
	return status;
}

/* A pod that an earlier release only meant to add has nothing to be replaced. */
static void
mark_replaced(struct cl_model *model, struct cl_job *job)
{
	struct cl_extra *extra = cl_job_extra(model, job);

	job->removed = extra->release == CL_ADDED && job->state < CL_RUNNING;
	if (job->state < CL_RUNNING)
		job->placement = NULL;
	job->state = CL_CANCELLED;
	job->reason = CL_NO_REASON;
	job->rank = 0;
	extra->release = CL_REPLACED;
	extra->blockers = (cl_blockers){ 0 };
	extra->plan = NULL;
}

static void
amend_job(struct kube *kube, const struct kube_pod *pod, cl_id id)
{
	struct cl_model *model = cl_import_model(kube->import);
	struct cl_job job = model->jobs.at[id];
	struct cl_lifecycle lifecycle = *job.lifecycle;
	struct cl_owner owner = *job.owner;
	struct kube_job next = { .pod = pod, .labels = owner.labels };
	bool is_applied = pod->controller && !pod->controller->meta.recalled;

	kube_foresee_again(kube, &next, job.request->requests);
	if (!is_applied && !next.unmodelled.count && next.labels.at == owner.labels.at)
		return;
	CL_EACH (doubt, next.unmodelled)
		if (!cl_syms_have(lifecycle.unmodelled, *doubt))
			lifecycle.unmodelled = cl_syms_with(lifecycle.unmodelled, *doubt);
	owner.labels = next.labels;
	kube_job_free(&next);
	job.owner = cl_owner_share(owner);
	job.owns_extra = false;
	if (is_applied) {
		lifecycle.controller = kube_controller_name(pod->controller);
		lifecycle.revision = pod->revision;
	}
	job.lifecycle = cl_lifecycle_share(lifecycle);
	cl_job_extra(model, &job)->ordinal = pod->ordinal;
	if (pod->release == CL_REPLACED && !cl_is_finished(&job))
		mark_replaced(model, &job);
	job.owns_extra = false;
	cl_amend(&kube->import->reader, CL_KIND_JOB, id, &job);
}

/* New pods must learn that they compete with this one for its claims. */
static void
mount_again(struct kube *kube, const struct kube_pod *pod)
{
	struct kube_job job = { .pod = pod, .spec.mounts = pod->spec->mounts };

	kube_mount_volumes(kube, &job);
	kube_job_free(&job);
}

/* Pods are labelled with scopes, and charged for limits, only as their quotas then required. */
static bool
counts_by_more(const struct kube_quota *quota)
{
	const struct kube_quota *before = (const struct kube_quota *)quota->meta.before;

	CL_EACH (hard, quota->hard)
		if (cl_starts_with(cl_resource_name(hard->resource), "limits.") &&
		    (!before || cl_amount_or(before->hard, hard->resource, CL_UNSET) == CL_UNSET))
			return true;
	return quota->scope != (before ? before->scope : NULL);
}

void
kube_amend_pods(struct kube *kube)
{
	const struct cl_model *model = cl_import_model(kube->import);

	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS) {
		cl_id id = cl_model_find(model, CL_KIND_JOB, pod->meta.self.id);

		if (!pod->meta.recalled)
			continue;
		amend_job(kube, pod, id);
		mount_again(kube, pod);
		if (pod->release != CL_ADDED)
			cl_map_put(&kube->with_live_pods, pod->meta.namespace);
	}
	KUBE_EACH (const struct kube_quota, quota, kube, KUBE_QUOTAS)
		if (!quota->meta.recalled && counts_by_more(quota) &&
		    cl_map_get(&kube->with_live_pods, quota->meta.namespace))
			cl_import_lose(kube->import, quota->meta.origin,
			               "a new ResourceQuota counts by what the records of its pods "
			               "lack; give the dump itself");
}
