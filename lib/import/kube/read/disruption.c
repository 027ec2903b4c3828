#include "import/kube/read/pod.h"

static cl_sym
evictor(struct kube_reader *reader, const json_t *condition)
{
	static const struct {
		const char *reason, *words;
	} known[] = {
		{ "PreemptionByScheduler", "preemption" },
		{ "DeletionByTaintManager", "a NoExecute taint" },
		{ "EvictionByEvictionAPI", "a drain or another call of the eviction API" },
		{ "DeletionByPodGC", "the loss of its node" },
		{ "TerminationByKubelet", "the kubelet" },
	};
	cl_sym reason = kube_sym(reader, condition, "reason");

	for (size_t i = 0; reason && i < CL_COUNT(known); i++)
		if (kube_sym_is(reason, known[i].reason))
			return cl_intern(known[i].words);
	return reason ? reason : cl_intern("a disruption");
}

/* The container's own message is its log, which may hold secrets, so these words are ours. */
static cl_sym
memory_kill(struct kube_reader *reader, const json_t *status, const char *list)
{
	KUBE_EACH_ITEM (container, kube_objects(reader, status, list))
		if (kube_text_is(reader, container, "state.terminated.reason", "OOMKilled") ||
		    kube_text_is(reader, container, "lastState.terminated.reason", "OOMKilled"))
			return cl_internf(
				"container %s ran out of memory (OOMKilled); restarts: %lld",
				kube_text(reader, container, "name"),
				(long long)kube_count(reader, container, "restartCount", 0));
	return 0;
}

struct kube_disruption
kube_read_disruption(struct kube_reader *reader, const json_t *status, bool is_going)
{
	const json_t *condition = is_going ? kube_condition(reader, "DisruptionTarget") : NULL;
	struct kube_disruption found = {
		.time = kube_time(reader, condition, "lastTransitionTime"),
		.message = is_going ? kube_sym(reader, status, "message") : 0,
	};

	if (is_going && kube_text_is(reader, status, "reason", "Evicted"))
		/* The kubelet gives the same reason for a pod that is over its own limit on
		 * storage. */
		found.by = cl_intern(strstr(kube_text(reader, status, "message"), "The node ")
		                             ? "node pressure"
		                             : "the kubelet");
	else if (condition)
		found.by = evictor(reader, condition);
	if (!found.message)
		found.message = kube_sym(reader, condition, "message");
	if (!found.message)
		found.message = memory_kill(reader, status, "containerStatuses");
	if (!found.message)
		found.message = memory_kill(reader, status, "initContainerStatuses");
	return found;
}
