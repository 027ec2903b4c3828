/* Writes a pod's job record. */

#include "import/kube/read/controller.h"
#include "stream/kinds.h"

static bool
is_owned_by(const struct kube_pod *pod, const char *kind)
{
	return kube_sym_is(pod->meta.owner.kind, kind);
}

/* What the job takes besides its containers' requests. */
static cl_amounts
extra_requests(const struct kube_job *job)
{
	struct cl_error err;
	cl_id gpu;

	if (!job->pod->annotations->gpu_share || cl_resource_add(KUBE_NVIDIA_GPU, &gpu, &err) < 0)
		return job->attached;
	return cl_amounts_with(job->attached, gpu, job->pod->annotations->gpu_share);
}

static void
write_request(struct kube *kube, const struct kube_job *job, cl_amounts requests)
{
	const struct kube_pod *pod = job->pod;
	struct cl_text *out = &kube->out;

	CL_EACH (ignored, job->ignored)
		requests = cl_amounts_with(requests, ignored->resource, CL_UNSET);
	kube_write_amounts(out, "requests", kube_amounts_or(requests, extra_requests(job)));
	kube_write_amounts(out, "limits", kube_enforced_limits(&job->spec));
	kube_write_amounts(out, "usage", kube_usage_of(kube, &pod->meta));
	kube_write_amounts(out, "charges", job->charges);
	kube_write_list(out, "claims", &cl_claim_item, job->device_claims.at,
	                job->device_claims.count);
	kube_write_list(out, "volumes", &cl_volume_claim_item, job->volume_claims.at,
	                job->volume_claims.count);
	if (pod->annotations->gpu_memory)
		cl_write_amount(out, "device", "memory", pod->annotations->gpu_memory);
	if (pod->pod_set.name)
		kube_write_amounts(out, "counted",
		                   kube_amounts_or(pod->counted,
		                                   kube_amounts_each_at(extra_requests(job), 0)));
	if (pod->tasks > 1)
		cl_json_integer(out, "tasks", pod->tasks);
	if (pod->tasks > 1 || pod->pod_set.name) {
		cl_write_sym(out, "within", pod->annotations->within);
		cl_write_sym(out, "prefer_within", pod->annotations->prefer_within);
	}
	if (pod->min)
		cl_json_integer(out, "min", pod->min);
}

static void
write_affinity(struct cl_text *out, const struct cl_selector *match, cl_sym by, int32_t weight)
{
	cl_json_object(out, NULL);
	kube_write_selector(out, "match", match);
	cl_write_sym(out, "by", by);
	if (weight)
		cl_json_integer(out, "weight", weight);
	cl_json_object_end(out);
}

static void
write_node_rules(struct cl_text *out, const struct kube_spec *spec)
{
	if (spec->require.count == 1) {
		kube_write_selector(out, "require", spec->require.at[0]);
	} else if (spec->require.count) {
		cl_json_array(out, "require");
		CL_EACH (selector, spec->require)
			kube_write_selector(out, NULL, *selector);
		cl_json_array_end(out);
	}
	if (spec->prefer.count) {
		cl_json_array(out, "prefer");
		CL_EACH (each, spec->prefer)
			write_affinity(out, each->match, 0, each->weight);
		cl_json_array_end(out);
	}
	kube_write_taints(out, "tolerate", spec->tolerations, cl_text_toleration);
}

static void
write_toleration_limits(struct cl_text *out, const struct kube_spec *spec)
{
	struct cl_text text = { 0 };

	if (!spec->tolerate_for.count)
		return;
	cl_json_array(out, "tolerate_for");
	CL_EACH (limit, spec->tolerate_for) {
		cl_text_clear(&text);
		cl_text_toleration(&text, &limit->toleration);
		cl_json_object(out, NULL);
		cl_json_string(out, "toleration", cl_text_string(&text));
		cl_json_thousandths(out, "time", limit->time);
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
	cl_text_free(&text);
}

static void
write_ports(struct cl_text *out, const struct kube_spec *spec)
{
	struct cl_text text = { 0 };

	if (!spec->ports.count)
		return;
	cl_json_array(out, "ports");
	CL_EACH (port, spec->ports) {
		cl_text_clear(&text);
		cl_text_port(&text, port);
		cl_json_string(out, NULL, cl_text_string(&text));
	}
	cl_json_array_end(out);
	cl_text_free(&text);
}

static void
write_terms(struct cl_text *out, const char *key, kube_terms terms)
{
	if (!terms.count)
		return;
	cl_json_array(out, key);
	CL_EACH (term, terms)
		write_affinity(out, term->pods, term->by, term->weight);
	cl_json_array_end(out);
}

static void
write_spread(struct cl_text *out, const struct kube_spec *spec)
{
	if (!spec->spread.count)
		return;
	cl_json_array(out, "spread");
	CL_EACH (spread, spec->spread) {
		const struct cl_spread *rule = &spread->rule;

		cl_json_object(out, NULL);
		kube_write_selector(out, "match", rule->match);
		cl_write_sym(out, "by", rule->by);
		cl_json_integer(out, "max_skew", rule->max_skew);
		if (rule->soft)
			cl_json_bool(out, "soft", true);
		if (rule->min_domains)
			cl_json_integer(out, "min_domains", rule->min_domains);
		if (rule->ignore_require)
			cl_json_string(out, "node_affinity", "ignore");
		if (rule->honor_taints)
			cl_json_string(out, "node_taints", "honor");
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
}

static cl_time
earlier(cl_time a, cl_time b)
{
	return a == CL_UNSET || b == CL_UNSET ? CL_MAX(a, b) : CL_MIN(a, b);
}

/* Failures that a Job forgives this pod, besides those that it forgives all its pods together. */
static void
write_retries(struct cl_text *out, const struct kube_job *job)
{
	const struct kube_controller *controller = job->pod->controller;
	int64_t retries = CL_MAX(0, controller->index_retries - job->pod->index_failures);

	/* A pod's own deadline is a failure like any other, but the Job's ends the Job. */
	if (!retries && job->spec.deadline != CL_UNSET && job->pod->time_limit == CL_UNSET)
		retries = controller->retries;
	if (retries)
		cl_json_integer(out, "retries", retries);
}

static void
write_lifecycle(struct cl_text *out, const struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;

	if (job->spec.priority)
		cl_json_integer(out, "priority", job->spec.priority);
	if (job->spec.never_preempts)
		cl_json_bool(out, "preempts", false);
	/* A StatefulSet waits for a pod to go before it makes the next. */
	if ((pod->state == CL_EVICTING && !pod->returns && !is_owned_by(pod, "StatefulSet")) ||
	    (pod->state < CL_COMPLETED && kube_is_last_attempt(pod) && !pod->annotations->stays))
		cl_json_string(out, "interrupt", "cancel");
	else if (kube_is_active(pod) &&
	         (pod->annotations->stays ||
	          (pod->annotations->pinned && kube_sym_is(job->spec.scheduler, "volcano"))))
		cl_json_string(out, "interrupt", "never");
	cl_write_time(out, "grace", job->spec.grace);
	cl_write_time(out, "time_limit", earlier(job->spec.deadline, pod->time_limit));
	if (pod->controller)
		write_retries(out, job);
	/* A node owns the mirrors of its static pods. */
	if (is_owned_by(pod, "DaemonSet") || is_owned_by(pod, "Node"))
		cl_json_bool(out, "daemon", true);
	if (job->hold && pod->state < CL_ASSIGNED)
		cl_json_bool(out, "hold", true);
}

static void
write_placement(struct cl_text *out, cl_sym node, cl_grants grants)
{
	cl_json_array(out, "placement");
	cl_json_object(out, NULL);
	cl_write_sym(out, "node", node);
	cl_json_integer(out, "tasks", 1);
	kube_write_list(out, "claims", &cl_grant_item, grants.at, grants.count);
	cl_json_object_end(out);
	cl_json_array_end(out);
}

/* A nominated pod starts once the pods of lower priority that are leaving its node have left. */
static void
write_plan(struct kube *kube, const struct kube_job *job)
{
	cl_time start = kube->now == CL_UNSET ? 0 : kube->now;
	cl_sym_vec victims = { 0 };

	KUBE_EACH_UNDER (const struct kube_pod, other, &kube->leaving, job->pod->nominated)
		if (CL_MAX(other->spec->priority, INT32_MIN) < job->spec.priority) {
			CL_PUSH(victims, other->meta.self.id);
			start = CL_MAX(start, other->end);
		}
	cl_json_object(&kube->out, "plan");
	cl_write_time(&kube->out, "start", start);
	write_placement(&kube->out, job->pod->nominated, (cl_grants){ 0 });
	cl_write_syms(&kube->out, "victims", kube_syms_take(&victims));
	cl_json_object_end(&kube->out);
}

static void
write_state(struct kube *kube, const struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;
	enum cl_state state = pod->release == CL_REPLACED ? CL_CANCELLED : pod->state;
	struct cl_text *out = &kube->out;

	/* A manifest joins the queue now, behind what already waits. */
	cl_write_time(out, "submit",
	              pod->meta.live || pod->meta.created != CL_UNSET ? pod->meta.created
	                                                              : kube->now);
	if (state != CL_QUEUED)
		cl_json_string(out, "state", cl_state_names[state]);
	cl_write_time(out, "not_before", pod->not_before);
	cl_write_sym(out, "flavor", pod->flavor);
	/* Finished pods outlive their nodes. */
	if (pod->node && (pod->state < CL_COMPLETED || kube_has_node(kube, pod->node)))
		write_placement(out, pod->node, (cl_grants){ job->grants.at, job->grants.count });
	if (pod->state >= CL_RUNNING)
		cl_write_time(out, "start", pod->start);
	cl_write_time(out, "end", pod->end);
	if (state < CL_ASSIGNED && pod->nominated && kube_has_node(kube, pod->nominated))
		write_plan(kube, job);
}

static void
write_membership(struct cl_text *out, const struct kube_pod *pod)
{
	if (pod->controller)
		cl_write_sym(out, "controller", kube_controller_name(pod->controller));
	cl_write_sym(out, "revision", pod->revision);
	if (pod->release)
		cl_json_string(out, "release", pod->release == CL_ADDED ? "added" : "replaced");
	if (pod->ordinal != CL_UNSET)
		cl_json_integer(out, "ordinal", pod->ordinal);
	if (pod->deletion_cost)
		cl_json_integer(out, "deletion_cost", pod->deletion_cost);
	cl_write_sym(out, "unready", pod->unready);
}

static void
write_workload(struct cl_text *out, const struct kube_pod *pod)
{
	static const char *const keys[] = { "pod_set", "workload_priority", "workload" };
	struct cl_lifecycle lifecycle = { .pod_set = pod->pod_set };
	struct cl_extra extra = { .workload = pod->workload };
	struct cl_parts parts = { .at = { [CL_LIFECYCLE] = &lifecycle, [CL_EXTRA] = &extra } };
	struct cl_parts blank = cl_blank_parts(CL_KIND_JOB);
	struct cl_encoder encoder = { .out = out };

	for (size_t i = 0; i < CL_COUNT(keys); i++)
		cl_encode_key(
			&encoder,
			cl_key_find(&cl_job_table, (struct cl_slice){ keys[i], strlen(keys[i]) }),
			&parts, &blank);
	cl_text_free(&encoder.scratch);
}

static void
write_disruption(struct kube *kube, const struct kube_pod *pod)
{
	struct cl_text *out = &kube->out;
	cl_time time = pod->disruption.time == CL_UNSET ? pod->end : pod->disruption.time;

	if (pod->disruption.by && time != CL_UNSET) {
		cl_json_array(out, "evictions");
		cl_json_object(out, NULL);
		cl_write_time(out, "time", time);
		cl_write_sym(out, "by", pod->disruption.by);
		if (pod->node && kube_has_node(kube, pod->node))
			write_placement(out, pod->node, (cl_grants){ 0 });
		cl_json_object_end(out);
		cl_json_array_end(out);
	}
	if (pod->disruption.message) {
		cl_json_object(out, "observed");
		cl_write_sym(out, "reason", pod->disruption.message);
		cl_json_object_end(out);
	}
}

/* Unlike an absent map, an empty one says that the two differ. */
static void
write_if_different(struct cl_text *out, const char *key, cl_amounts amounts, cl_amounts usual)
{
	if (amounts.at == usual.at)
		return;
	if (!amounts.count)
		amounts = cl_amounts_with(amounts, CL_CPU, 0);
	kube_write_amounts(out, key, amounts);
}

static void
write_emulation(struct cl_text *out, const struct kube_job *job, cl_amounts requests)
{
	const struct kube_spec *spec = &job->spec;
	const struct kube_pod *pod = job->pod;
	cl_amounts bound = kube_bound_requests(spec), plain = kube_container_requests(spec);

	cl_json_object(out, "kube");
	cl_json_string(out, "qos", pod->qos_class ? cl_name(pod->qos_class) : kube_qos_class(spec));
	if (pod->meta.owner.kind)
		cl_json_printf(out, "owner", "%s%s", cl_name(pod->meta.owner.kind),
		               strchr(cl_name(pod->meta.owner.id), '/'));
	if (!kube_sym_is(spec->scheduler, CL_DEFAULT_SCHEDULER))
		cl_write_sym(out, "scheduler", spec->scheduler);
	cl_write_syms(out, "images", spec->images);
	write_if_different(out, "bound_requests", bound, requests);
	if (spec->requests.count)
		write_if_different(out, "score_requests", kube_score_requests(spec), bound);
	write_if_different(out, "container_requests", plain, requests);
	if (plain.at != requests.at)
		cl_write_syms(out, "raised_by", kube_request_causes(spec));
	if (spec->names_nodes && !spec->named_nodes.count)
		cl_json_raw(out, "named_nodes", "[]", 2);
	cl_write_syms(out, "named_nodes", spec->named_nodes);
	cl_write_syms(out, "volume_labels",
	              (cl_syms){ job->volume_labels.at, job->volume_labels.count });
	kube_write_list(out, "require_parts", &cl_require_part_item, job->require_parts.at,
	                job->require_parts.count);
	cl_write_syms(out, "claims", job->claims);
	if (job->default_spread)
		cl_json_bool(out, "default_spread", true);
	cl_json_object_end(out);
}

/* A pod that is in no queue must not be charged to one that has its namespace's name. */
static cl_sym
tenant_of(const struct kube *kube, const struct kube_pod *pod)
{
	if (pod->tenant)
		return pod->tenant;
	if (cl_map_get(&kube->queue_names, pod->meta.namespace))
		return cl_internf("namespace/%s", cl_name(pod->meta.namespace));
	return pod->meta.namespace;
}

void
kube_write_job(struct kube *kube, const struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;
	cl_amounts requests = kube_requests(&job->spec);
	struct cl_text *out = &kube->out;

	cl_write_start(out, "job", pod->meta.self.id);
	cl_write_sym(out, "namespace", pod->meta.namespace);
	cl_write_sym(out, "tenant", tenant_of(kube, pod));
	cl_write_sym(out, "gang", pod->gang);
	cl_json_labels(out, "labels", job->labels);
	write_request(kube, job, requests);
	write_node_rules(out, &job->spec);
	write_toleration_limits(out, &job->spec);
	write_ports(out, &job->spec);
	write_terms(out, "near", job->spec.near);
	write_terms(out, "apart", job->spec.apart);
	write_spread(out, &job->spec);
	write_lifecycle(out, job);
	write_state(kube, job);
	write_membership(out, pod);
	if (pod->pod_set.name)
		write_workload(out, pod);
	write_disruption(kube, pod);
	if (pod->state < CL_COMPLETED)
		cl_write_syms(out, "unmodelled",
		              (cl_syms){ job->unmodelled.at, job->unmodelled.count });
	write_emulation(out, job, requests);
}
