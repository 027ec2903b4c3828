#include "import/kube/karpenter/node_pool.h"

#include "base/quantity.h"
#include "import/kube/read/spec.h"

/* The first six are in the order of enum cl_operator. */
static const char *const operators[] = { "In",  "NotIn", "Exists", "DoesNotExist", "Gt", "Lt",
	                                 "Gte", "Lte",   NULL };

enum { AT_LEAST = CL_LESS + 1, AT_MOST };

static cl_sym
current_key(cl_sym key)
{
	static const char *const renamed[][2] = {
		{ "beta.kubernetes.io/arch", "kubernetes.io/arch" },
		{ "beta.kubernetes.io/os", "kubernetes.io/os" },
		{ "beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type" },
		{ "failure-domain.beta.kubernetes.io/zone", KUBE_ZONE },
		{ "failure-domain.beta.kubernetes.io/region", KUBE_REGION },
	};

	for (size_t i = 0; i < CL_COUNT(renamed); i++)
		if (kube_sym_is(key, renamed[i][0]))
			return cl_intern(renamed[i][1]);
	return key;
}

static const struct cl_selector *
read_requirement(struct kube_reader *reader, const json_t *item)
{
	int op = kube_choice(reader, item, "operator", operators);
	struct cl_requirement need = { .key = current_key(kube_required_sym(reader, item, "key")) };
	cl_syms values = kube_syms(reader, item, "values");

	kube_required_sym(reader, item, "operator");
	kube_check_fields(reader, item, " key minValues operator values ");
	need.op = op == AT_LEAST ? CL_GREATER : op == AT_MOST ? CL_LESS : (enum cl_operator)op;
	if (op >= CL_GREATER &&
	    (values.count != 1 || !cl_label_integer(values.at[0], &need.number) ||
	     need.number < 0 || need.number > INT32_MAX))
		kube_fail(reader, item, "values", "must be one whole number with this operator");
	if (op == CL_IN && !values.count)
		kube_fail(reader, item, "values", "must not be empty with this operator");
	if (reader->failed || (op == CL_NOT_IN && !values.count))
		return kube_select_all();
	need.number += (op == AT_MOST) - (op == AT_LEAST);
	if (op <= CL_NOT_IN)
		need.values = values;
	if (kube_count(reader, item, "minValues", 0) > 1)
		reader->unknown = cl_syms_with(reader->unknown,
		                               cl_internf("minValues of %s", cl_name(need.key)));
	return cl_selector_share(&need, 1);
}

/* These settings change how much of a machine is left for pods. */
static void
read_kubelet(struct kube_reader *reader, const json_t *spec)
{
	static const char *const paths[] = { "kubelet.maxPods", "kubelet.podsPerCore",
		                             "kubelet.kubeReserved", "kubelet.systemReserved",
		                             "kubelet.evictionHard" };

	for (size_t i = 0; i < CL_COUNT(paths); i++)
		if (kube_is_set(reader, spec, paths[i]))
			reader->unknown = cl_syms_with(reader->unknown, cl_intern(paths[i]));
}

/* A pool with replicas keeps that many nodes, whatever is pending. */
static bool
launches_for_pods(struct kube_reader *reader)
{
	KUBE_EACH_ITEM (condition, kube_objects(reader, reader->root, "status.conditions"))
		if (kube_text_is(reader, condition, "type", "Ready") &&
		    kube_text_is(reader, condition, "status", "False"))
			return false;
	return kube_count(reader, reader->root, "spec.replicas", CL_UNSET) == CL_UNSET &&
	       kube_time(reader, reader->root, "metadata.deletionTimestamp") == CL_UNSET;
}

void
kube_read_node_pool(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *template = kube_object(reader, spec, "template");
	const json_t *claim = kube_object(reader, template, "spec");
	struct kube_node_pool *pool = object;
	struct cl_node_pool *record = &pool->record;

	if (!template)
		kube_fail(reader, reader->root, "spec.template", "missing");
	kube_check_fields(reader, spec, " disruption limits replicas template weight ");
	kube_check_fields(reader, template, " metadata spec ");
	kube_check_fields(reader, claim,
	                  " expireAfter kubelet nodeClassRef requirements resources startupTaints"
	                  " taints terminationGracePeriod ");
	record->require = kube_select_all();
	KUBE_EACH_ITEM (item, kube_objects(reader, claim, "requirements"))
		record->require = kube_select_both(record->require, read_requirement(reader, item));
	record->labels = kube_labels(reader, template, "metadata.labels");
	if (!strcmp(kube_annotation(reader, template, CL_DO_NOT_DISRUPT), "true"))
		record->labels = cl_labels_with(record->labels, cl_intern(CL_DO_NOT_DISRUPT),
		                                cl_intern("true"));
	record->taints = kube_read_taints(reader, claim, "taints");
	/* They are gone once the node has started, and Karpenter plans as if they were. */
	kube_read_taints(reader, claim, "startupTaints");
	record->limits = kube_amounts(reader, spec, "limits", CL_SATURATE);
	if (!launches_for_pods(reader))
		record->limits = cl_amounts_with(record->limits, CL_NODES, 0);
	record->weight = kube_count(reader, spec, "weight", 0);
	pool->class = kube_sym(reader, claim, "nodeClassRef.name");
	read_kubelet(reader, claim);
	record->unmodelled = reader->unknown;
	reader->unknown = (cl_syms){ 0 };
}

void
kube_read_node_class(struct kube_reader *reader, void *object)
{
	struct kube_node_class *class = object;
	cl_sym_vec zones = { 0 };

	KUBE_EACH_ITEM (subnet, kube_objects(reader, reader->root, "status.subnets"))
		if (kube_sym(reader, subnet, "zone"))
			CL_PUSH(zones, kube_sym(reader, subnet, "zone"));
	kube_syms_sort(&zones);
	class->zones = kube_syms_take(&zones);
	read_kubelet(reader, kube_object(reader, reader->root, "spec"));
	class->unmodelled = reader->unknown;
	reader->unknown = (cl_syms){ 0 };
}

int
kube_emit_node_pools(struct kube *kube, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	KUBE_EACH (const struct kube_node_pool, pool, kube, KUBE_NODE_POOLS) {
		const struct kube_node_class *class =
			kube_find(kube, KUBE_NODE_CLASSES, "EC2NodeClass", pool->class);
		struct cl_node_pool record = pool->record;

		if (class && class->zones.count)
			record.require = kube_select_both(
				record.require, kube_select_among(KUBE_ZONE, class->zones));
		for (size_t i = 0; class && i < class->unmodelled.count; i++)
			record.unmodelled =
				cl_syms_with(record.unmodelled, class->unmodelled.at[i]);
		cl_write_start(out, "node_pool", pool->meta.name);
		if (record.require && record.require->all.count)
			kube_write_selector(out, "require", record.require);
		cl_json_labels(out, "labels", record.labels);
		kube_write_taints(out, "taints", record.taints, cl_text_taint);
		kube_write_amounts(out, "limits", record.limits);
		if (record.weight)
			cl_json_integer(out, "weight", record.weight);
		cl_write_syms(out, "unmodelled", record.unmodelled);
		if (kube_emit(kube, &pool->meta, err) < 0)
			return -1;
	}
	return 0;
}
