
#include "import/kube/read/controller.h"

static cl_syms
read_disrupted(struct kube_reader *reader, cl_sym namespace)
{
	cl_labels times = kube_labels(reader, reader->root, "status.disruptedPods");
	cl_sym_vec names = { 0 };

	CL_EACH (pod, times)
		CL_PUSH(names, kube_qualify(namespace, pod->key));
	kube_syms_sort(&names);
	return kube_syms_take(&names);
}

void
kube_read_budget(struct kube_reader *reader, void *object)
{
	static const char *const policies[] = { "IfHealthyBudget", "AlwaysAllow", NULL };
	const json_t *root = reader->root, *spec = kube_object(reader, root, "spec");
	const struct cl_selector *match = kube_read_selector(reader, spec, "selector");
	struct kube_budget *budget = object;
	struct cl_budget *rule = &budget->rule;

	rule->empty_selector = match && !match->all.count;
	/* An empty selector covers the whole namespace, but in the old version nothing. */
	if (!match ||
	    (rule->empty_selector && kube_text_is(reader, root, "apiVersion", "policy/v1beta1")))
		match = kube_select_none();
	rule->match = match;
	rule->min_available = kube_portion(reader, spec, "minAvailable", 100);
	rule->max_unavailable = kube_portion(reader, spec, "maxUnavailable", 100);
	if (rule->min_available.value != CL_UNSET && rule->max_unavailable.value != CL_UNSET)
		kube_fail(reader, spec, "maxUnavailable", "cannot be given with minAvailable");
	/* kubectl --dry-run prints a status of zeros, which no controller worked out. */
	rule->allowed = kube_count(reader, root, "status.disruptionsAllowed", CL_UNSET);
	if (!budget->meta.live && !rule->allowed &&
	    json_object_get(kube_object(reader, root, "metadata"), "creationTimestamp"))
		rule->allowed = CL_UNSET;
	if (rule->allowed == CL_UNSET && rule->min_available.value == CL_UNSET &&
	    rule->max_unavailable.value == CL_UNSET)
		rule->allowed = 0;
	budget->healthy = kube_count(reader, root, "status.currentHealthy", 0);
	budget->is_behind = kube_integer(reader, root, "status.observedGeneration", INT64_MAX) <
	                    kube_integer(reader, root, "metadata.generation", 0);
	rule->expected = kube_count(reader, root, "status.expectedPods", 0);
	rule->evicts_unready = kube_choice(reader, spec, "unhealthyPodEvictionPolicy", policies);
	rule->disrupted = read_disrupted(reader, budget->meta.namespace);
}

/* A label that its pods must have, or only their namespace. */
static uint64_t
index_key(cl_sym namespace, cl_sym key, cl_sym value)
{
	cl_sym parts[] = { namespace, key, value };

	return cl_hash(parts, sizeof(parts)) >> 1;
}

static void
index_budgets(struct kube *kube, struct kube_index *index)
{
	KUBE_EACH (struct kube_budget, budget, kube, KUBE_BUDGETS) {
		struct cl_label label = { 0 };

		budget->rule.match = kube_select_both(
			budget->rule.match, kube_select_one("@namespace", budget->meta.namespace));
		CL_EACH (each, budget->rule.match->all)
			if (each->op == CL_IN && each->values.count == 1 &&
			    *cl_name(each->key) != '@')
				label = (struct cl_label){ each->key, each->values.at[0] };
		kube_index_add(index, index_key(budget->meta.namespace, label.key, label.value),
		               budget);
	}
}

static void
count_pod(const struct kube_index *index, struct cl_label label, const struct kube_pod *pod,
          struct cl_map *counted)
{
	const struct kube_controller *controller = pod->controller;
	struct cl_subject subject = { .labels = pod->meta.labels,
		                      .namespace = pod->meta.namespace };

	KUBE_EACH_UNDER (struct kube_budget, budget, index,
	                 index_key(pod->meta.namespace, label.key, label.value)) {
		if (!cl_selects(budget->rule.match, &subject))
			continue;
		budget->pods++;
		budget->ready += pod->state == CL_RUNNING && !pod->unready;
		budget->lacks_scale |=
			cl_is_listed(cl_name(pod->meta.owner.kind), " DaemonSet Job ");
		if (!controller || controller->kind > KUBE_STATEFUL_SET)
			budget->wanted += kube_is_active(pod);
		else if (!(*cl_map_put(counted, cl_pair(budget->meta.self.id,
		                                        kube_controller_name(controller))))++)
			budget->wanted += controller->replicas;
		budget->is_stale |= controller && controller->released;
	}
}

static void
count_pods(struct kube *kube)
{
	struct kube_index index = { 0 };
	struct cl_map counted = { 0 };

	index_budgets(kube, &index);
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS) {
		if (!index.links.count || pod->state >= CL_COMPLETED || pod->release == CL_REPLACED)
			continue;
		count_pod(&index, (struct cl_label){ 0 }, pod, &counted);
		CL_EACH (label, pod->meta.labels)
			count_pod(&index, *label, pod, &counted);
	}
	kube_index_free(&index);
	cl_map_free(&counted);
}

/* What its status allows, or CL_UNSET where Kubernetes is about to work that out again. */
static int64_t
allowed_by(const struct kube_budget *budget)
{
	const struct cl_budget *rule = &budget->rule;
	bool needs_scale = rule->max_unavailable.value != CL_UNSET || rule->min_available.percent;
	bool has_lost_pods = budget->pods >= rule->expected && budget->ready < budget->healthy;

	if (!needs_scale && rule->min_available.value == CL_UNSET)
		return rule->allowed;
	/* The disruption controller then fails, and allows nothing. */
	if (needs_scale && budget->lacks_scale)
		return CL_MAX(rule->allowed, 0);
	return budget->is_stale || budget->is_behind || has_lost_pods ? CL_UNSET : rule->allowed;
}

static void
amend_budget(struct kube *kube, const struct kube_budget *budget)
{
	const struct cl_model *model = cl_import_model(kube->import);
	cl_id id = cl_model_find(model, CL_KIND_BUDGET, budget->meta.self.id);
	struct cl_budget record;

	if (id == CL_NONE)
		return;
	record = model->budgets.at[id];
	record.expected = budget->wanted == budget->pods ? CL_UNSET : budget->wanted;
	record.allowed = allowed_by(budget);
	cl_amend(&kube->import->reader, CL_KIND_BUDGET, id, &record);
}

int
kube_emit_budgets(struct kube *kube, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	count_pods(kube);
	KUBE_EACH (const struct kube_budget, budget, kube, KUBE_BUDGETS) {
		const struct cl_budget *rule = &budget->rule;
		int64_t expected =
			rule->expected && !budget->is_stale ? rule->expected : budget->wanted;

		if (budget->meta.recalled && budget->is_stale)
			amend_budget(kube, budget);
		cl_write_start(out, "disruption_budget", budget->meta.self.id);
		kube_write_selector(out, "match", rule->match);
		kube_write_portion(out, "allowed",
		                   (struct cl_portion){ allowed_by(budget), false });
		kube_write_portion(out, "min_available", rule->min_available);
		kube_write_portion(out, "max_unavailable", rule->max_unavailable);
		if (expected != budget->pods)
			cl_json_integer(out, "expected", expected);
		if (rule->evicts_unready)
			cl_json_bool(out, "evicts_unready", true);
		if (rule->empty_selector || rule->disrupted.count) {
			cl_json_object(out, "kube");
			if (rule->empty_selector)
				cl_json_bool(out, "empty_selector", true);
			cl_write_syms(out, "disrupted", rule->disrupted);
			cl_json_object_end(out);
		}
		if (kube_emit(kube, &budget->meta, err) < 0)
			return -1;
	}
	return 0;
}
