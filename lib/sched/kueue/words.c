/* What Kueue says of a Workload that it leaves waiting. */
#include "sched/kueue/kueue.h"

const char *
kueue_quantity(size_t resource, cl_sum amount)
{
	static const char *const decimal[] = { "m", "", "k", "M", "G", "T", "P", "E", NULL };
	static const char *const binary[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", NULL };
	bool is_binary = cl_resource_is_bytes(resource) && amount % (1024 * CL_UNIT) == 0;
	const char *const *suffix = is_binary ? binary : decimal;
	int base = is_binary ? 1024 : 1000;

	if (!amount)
		return "0";
	for (amount /= is_binary ? CL_UNIT : 1; amount % base == 0 && suffix[1]; suffix++)
		amount /= base;
	return cl_name(cl_internf("%lld%s", (long long)CL_MIN(amount, INT64_MAX), *suffix));
}

const char *
kueue_misfit_words(const struct cl_flavor *flavor, const struct cl_job *job, enum cl_misfit misfit)
{
	static const char *const topology[] = {
		[CL_NO_TOPOLOGY] = "does not support TopologyAwareScheduling",
		[CL_NO_LEVEL] = "does not contain the requested level",
		[CL_ONLY_TOPOLOGY] = "supports only TopologyAwareScheduling",
	};
	const struct cl_taint *taint = cl_flavor_taint(flavor, job);
	const char *name = cl_name(flavor->name);

	if (misfit == CL_UNSELECTED)
		return cl_name(cl_internf("flavor %s doesn't match node affinity", name));
	if (misfit != CL_TAINTED)
		return cl_name(cl_internf("Flavor \"%s\" %s", name, topology[misfit]));
	return cl_name(cl_internf("untolerated taint {%s %s %s <nil>} in flavor %s",
	                          cl_name(taint->key), cl_name(taint->value),
	                          taint->effect == CL_NO_EXECUTE ? "NoExecute" : "NoSchedule",
	                          name));
}

static int
by_set_and_words(const void *first, const void *second)
{
	const struct kueue_reason *a = first, *b = second;

	CL_ORDER_BY(a->set, b->set);
	return strcmp(a->words, b->words);
}

static void
say_reasons(struct cl_text *text, const struct kueue *kueue, const struct kueue_workload *workload)
{
	CL_VEC(struct kueue_reason) reasons = { 0 };

	CL_APPEND(reasons, workload->assignment.reasons);
	CL_SORT(reasons, by_set_and_words);
	CL_EACH (reason, reasons) {
		cl_sym set = kueue_job_of(kueue, workload, reason->set)->lifecycle->pod_set.name;

		if (reason > reasons.at && reason[-1].set == reason->set)
			cl_text_puts(text, ", ");
		else
			cl_text_printf(text, "%scouldn't assign flavors to pod set %s: ",
			               text->count ? "; " : "", set ? cl_name(set) : "main");
		cl_text_puts(text, reason->words);
	}
	free(reasons.at);
}

const char *
kueue_message(const struct kueue *kueue, const struct kueue_workload *workload)
{
	struct cl_text text = { 0 };

	if (workload->outcome == KUEUE_OVERLAPS)
		return "Workload has overlapping preemption targets with another workload";
	if (workload->outcome == KUEUE_OVERTAKEN)
		return "Workload no longer fits after processing another workload";
	if (workload->outcome == KUEUE_REFUSED &&
	    strstr(cl_name(cl_label_value(kueue_job_of(kueue, workload, 0)->owner->labels,
	                                  cl_intern(CL_REFUSED))),
	           "namespaceSelector"))
		return "workload namespace doesn't match ClusterQueue selector";
	if (workload->outcome < KUEUE_INADMISSIBLE || workload->assignment.error)
		return workload->assignment.error;
	say_reasons(&text, kueue, workload);
	if (workload->outcome == KUEUE_PREEMPTING)
		cl_text_printf(&text, ". Pending the preemption of %zu workload(s)",
		               workload->assignment.targets.count);
	cl_sym words = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	return cl_name(words);
}
