/* What kubectl-clsched(1) says of its dump: when it was made, and which kinds it could not read. */
#include "import/kube/read/pod.h"

enum bearing { ON_NOTHING, ON_VOLUMES, ON_DEVICES, ON_NEW_PODS, ON_PODS, ON_EVERYTHING };

static enum bearing
bearing_of(cl_sym resource)
{
	static const char *const resources[] = {
		[ON_NOTHING] = " nodes.metrics.k8s.io pods.metrics.k8s.io services ",
		[ON_VOLUMES] = " csinodes.storage.k8s.io persistentvolumeclaims persistentvolumes"
			       " storageclasses.storage.k8s.io ",
		[ON_DEVICES] = " deviceclasses.resource.k8s.io devicetaintrules.resource.k8s.io"
			       " resourceclaims.resource.k8s.io resourceslices.resource.k8s.io"
			       " resourceclaimtemplates.resource.k8s.io ",
		/* A pod that runs would be a new one after an eviction. */
		[ON_NEW_PODS] = " horizontalpodautoscalers.autoscaling poddisruptionbudgets.policy"
				" priorityclasses.scheduling.k8s.io runtimeclasses.node.k8s.io ",
		[ON_PODS] = " limitranges namespaces resourcequotas ",
	};
	enum bearing bearing = ON_NOTHING;

	while (bearing < ON_EVERYTHING && !cl_is_listed(cl_name(resource), resources[bearing]))
		bearing++;
	return bearing;
}

/* "a, b outside namespace shop could not be read", of those that bear on at least that much. */
static cl_sym
words_for(struct kube_reader *reader, const json_t *only, enum bearing least)
{
	struct cl_text list = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "unread")) {
		cl_sym resource = kube_required_sym(reader, item, "resource");
		const char *except = kube_text(reader, item, "except");

		if ((!only || item == only) && bearing_of(resource) >= least)
			cl_text_printf(&list, "%s%s%s%s", list.count ? ", " : "", cl_name(resource),
			               *except ? " outside namespace " : "", except);
	}
	cl_sym words = list.count ? cl_internf("%s could not be read", list.at) : 0;

	cl_text_free(&list);
	return words;
}

void
kube_read_dump(struct kube_reader *reader, void *object)
{
	struct kube_dump *dump = object;
	CL_VEC(struct kube_unread) all = { 0 };
	cl_sym any = words_for(reader, NULL, ON_NOTHING),
	       grave = words_for(reader, NULL, ON_EVERYTHING);

	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "unread"))
		CL_PUSH(all,
		        (struct kube_unread){ words_for(reader, item, ON_NOTHING),
		                              kube_sym(reader, item, "except"),
		                              bearing_of(kube_sym(reader, item, "resource")) });
	KUBE_TAKE(dump->unread, all);
	if (any && !dump->meta.recalled)
		cl_warn(reader->kube->import->notes, "%s", cl_name(any));
	if (grave && !dump->meta.recalled)
		CL_PUSH(reader->kube->unmodelled, grave);
}

void
kube_doubt_unread(const struct kube *kube, struct kube_job *job)
{
	const bool bears[] = {
		[ON_VOLUMES] = job->spec.mounts.count,
		[ON_DEVICES] = job->spec.device_claims.count,
		[ON_NEW_PODS] = !job->pod->meta.live || job->pod->state >= CL_ASSIGNED,
		[ON_PODS] = true,
		[ON_EVERYTHING] = false,
	};

	/* Devices and volumes may be taken by claims of any namespace. */
	KUBE_EACH (const struct kube_dump, dump, kube, KUBE_DUMPS)
		CL_EACH (unread, dump->unread)
			if (bears[unread->bearing] && (unread->except != job->pod->meta.namespace ||
			                               unread->bearing < ON_NEW_PODS))
				kube_cannot_model(job, unread->words);
}
