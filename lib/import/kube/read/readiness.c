/* Why a pod that has a node is not ready. */
#include "import/kube/read/pod.h"

/* The messages of other reasons can quote a container's command or environment. */
static const char quotable[] = " CrashLoopBackOff CreateContainerConfigError ErrImageNeverPull"
			       " ErrImagePull ImagePullBackOff InvalidImageName ";

static cl_sym
waiting_container(struct kube_reader *reader, const json_t *statuses, const char *noun)
{
	KUBE_EACH_ITEM (container, statuses) {
		const char *reason = kube_text(reader, container, "state.waiting.reason");
		const char *message =
			cl_is_listed(reason, quotable)
				? kube_text(reader, container, "state.waiting.message")
				: "";

		/* That one only waits for its turn. */
		if (*reason && !cl_is_listed(reason, " PodInitializing "))
			return cl_internf("%s %s: %s%s%s", noun,
			                  kube_text(reader, container, "name"), reason,
			                  *message ? ": " : "", message);
	}
	return 0;
}

static cl_sym
find_cause(struct kube_reader *reader, const json_t *status)
{
	const json_t *init = kube_objects(reader, status, "initContainerStatuses");
	cl_sym cause = waiting_container(reader, init, "init container");

	if (!cause)
		cause = waiting_container(reader, kube_objects(reader, status, "containerStatuses"),
		                          "container");
	KUBE_EACH_ITEM (container, init)
		if (!cause && !kube_flag(reader, container, "ready", false) &&
		    kube_text_is(reader, status, "phase", "Pending"))
			cause = cl_internf("init container %s has not finished",
			                   kube_text(reader, container, "name"));
	KUBE_EACH_ITEM (condition, kube_objects(reader, status, "conditions"))
		if (!cause && kube_text_is(reader, condition, "type", "Ready"))
			cause = kube_sym(reader, condition, "reason");
	return cause ? cause : cl_intern("not ready");
}

cl_sym
kube_read_unready(struct kube_reader *reader, const json_t *status)
{
	bool is_pending = kube_text_is(reader, status, "phase", "Pending");

	if (kube_condition(reader, "Ready") ||
	    (!is_pending && !json_array_size(kube_objects(reader, status, "conditions"))))
		return 0;
	return cl_internf("%s%s", is_pending ? CL_STILL_PENDING : "",
	                  cl_name(find_cause(reader, status)));
}
