/* Observed use, from the metrics API and from kubectl top. */
#include "import/kube/read/pod.h"

void
kube_read_usage(struct kube_reader *reader, void *object)
{
	struct kube_usage *usage = object;

	usage->amounts = kube_amounts(reader, reader->root, "usage", 0);
	KUBE_EACH_ITEM (container, kube_objects(reader, reader->root, "containers"))
		usage->amounts = kube_amounts_sum(usage->amounts,
		                                  kube_amounts(reader, container, "usage", 0));
	usage->rows = 1;
}

static struct kube_usage *
find_usage(const struct kube *kube, const struct kube_meta *meta)
{
	if (!meta->namespace)
		return kube_find(kube, KUBE_USAGE, "NodeMetrics", meta->name);
	struct kube_usage *usage = kube_find(kube, KUBE_USAGE, "PodMetrics", meta->self.id);
	return usage ? usage : kube_find(kube, KUBE_USAGE, "PodMetrics", meta->name);
}

static void
count_namesakes(const struct kube *kube, enum kube_table table)
{
	KUBE_EACH (const struct kube_meta, meta, kube, table) {
		struct kube_usage *usage = find_usage(kube, meta);

		if (usage)
			usage->namesakes++;
	}
}

void
kube_match_usage(struct kube *kube)
{
	count_namesakes(kube, KUBE_NODES);
	count_namesakes(kube, KUBE_PODS);
	KUBE_EACH (const struct kube_usage, usage, kube, KUBE_USAGE)
		for (int64_t row = 0; row < usage->rows; row++) {
			if (usage->namesakes == 1)
				cl_import_used(kube->import);
			else if (usage->namesakes)
				cl_import_skip(kube->import, usage->meta.origin,
				               "pods of several namespaces have this name; run "
				               "kubectl top pods -A");
			else
				cl_import_skip(kube->import, usage->meta.origin,
				               "usage of a pod or node that kubectl get -o json "
				               "has not given");
		}
}

cl_amounts
kube_usage_of(const struct kube *kube, const struct kube_meta *meta)
{
	const struct kube_usage *usage = find_usage(kube, meta);

	return usage && usage->namesakes == 1 ? kube_amounts_whole(usage->amounts)
	                                      : (cl_amounts){ 0 };
}
