/* LimitRange: defaults for containers, and bounds on containers and pods. */
#include "base/quantity.h"
#include "import/kube/api/admission.h"
#include "import/kube/api/quota.h"

static struct kube_bounds
read_bounds(struct kube_reader *reader, const json_t *item)
{
	struct kube_bounds bounds;

	bounds.min = kube_amounts(reader, item, "min", 0);
	bounds.max = kube_amounts(reader, item, "max", CL_SATURATE);
	bounds.ratio = kube_amounts(reader, item, "maxLimitRequestRatio", 0);
	return bounds;
}

void
kube_read_limit_range(struct kube_reader *reader, void *object)
{
	struct kube_limit_range *range = object;

	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "spec.limits")) {
		cl_amounts limits, requests;

		if (kube_text_is(reader, item, "type", "Pod"))
			range->pod = read_bounds(reader, item);
		if (!kube_text_is(reader, item, "type", "Container"))
			continue;
		range->container = read_bounds(reader, item);
		limits = kube_amounts(reader, item, "default", 0);
		requests = kube_amounts(reader, item, "defaultRequest", 0);
		range->default_limits = kube_amounts_or(limits, range->container.max);
		range->default_requests = kube_amounts_or(
			kube_amounts_or(requests, range->default_limits), range->container.min);
	}
}

void
kube_apply_limit_ranges(const struct kube *kube, cl_sym namespace, struct kube_spec *spec)
{
	KUBE_EACH_UNDER (const struct kube_limit_range, range, &kube->limit_ranges, namespace) {
		CL_VEC(struct kube_container) containers = { 0 };

		CL_EACH (written, spec->containers) {
			struct kube_container container = *written;

			container.requests =
				kube_amounts_or(container.requests, range->default_requests);
			container.limits = kube_amounts_or(container.limits, range->default_limits);
			CL_PUSH(containers, container);
		}
		KUBE_TAKE(spec->containers, containers);
	}
}

struct violation {
	const char *what; /* NULL for none */
	const struct cl_amount *bound;
};

static struct violation
find_violation(const struct kube_bounds *bounds, cl_amounts requests, cl_amounts limits)
{
	CL_EACH (min, bounds->min)
		if (cl_amount_or(requests, min->resource, -1) < min->value)
			return (struct violation){ "request of at least", min };
	CL_EACH (max, bounds->max) {
		cl_qty limit = cl_amount_or(limits, max->resource, CL_UNSET);

		if (limit == CL_UNSET ||
		    CL_MAX(limit, cl_amount_or(requests, max->resource, 0)) > max->value)
			return (struct violation){ "limit of at most", max };
	}
	CL_EACH (ratio, bounds->ratio) {
		cl_qty request = cl_amount_or(requests, ratio->resource, 0);
		cl_qty limit = cl_amount_or(limits, ratio->resource, 0);

		if (!request || !limit ||
		    cl_ratio_compare(limit, request, ratio->value, CL_UNIT) > 0)
			return (struct violation){ "limit, over its request, of at most", ratio };
	}
	return (struct violation){ 0 };
}

static void
refuse(struct kube *kube, struct kube_job *job, const struct kube_limit_range *range,
       const char *part, struct violation violation)
{
	struct cl_text amount = { 0 };

	if (!violation.what)
		return;
	cl_text_amount(&amount, violation.bound->resource, violation.bound->value);
	kube_refuse(kube, job, KUBE_REJECT,
	            cl_internf("LimitRange %s needs each %s to have a %s %s %s",
	                       cl_name(range->meta.self.id), part,
	                       cl_resource_name(violation.bound->resource), violation.what,
	                       amount.at));
	cl_text_free(&amount);
}

static void
check_container(struct kube *kube, struct kube_job *job, const struct kube_limit_range *range,
                const struct kube_container *container)
{
	refuse(kube, job, range, "container",
	       find_violation(&range->container, container->requests, container->limits));
	/* Only a default limit can be below its request here, and the pod is then invalid. */
	CL_EACH (limit, range->default_limits)
		if (cl_amount_or(container->requests, limit->resource, 0) >
		    cl_amount_or(container->limits, limit->resource, CL_UNLIMITED))
			refuse(kube, job, range, "container",
			       (struct violation){ "limit, or a request of at most", limit });
}

void
kube_check_limit_ranges(struct kube *kube, struct kube_job *job)
{
	struct kube_spec spec = job->spec;

	if (job->pod->meta.live)
		return;
	spec.overhead = (cl_amounts){ 0 };
	KUBE_EACH_UNDER (const struct kube_limit_range, range, &kube->limit_ranges,
	                 job->pod->meta.namespace) {
		CL_EACH (container, spec.containers)
			check_container(kube, job, range, container);
		refuse(kube, job, range, "pod",
		       find_violation(&range->pod, kube_requests(&spec),
		                      kube_summed_limits(&spec)));
	}
}
