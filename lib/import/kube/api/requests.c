/* A pod's totals, as k8s.io/component-helpers/resource works them out. */
#include "import/kube/read/spec.h"

enum side { REQUESTS, LIMITS };

/* What scoring counts for a container that names no request. */
static cl_amounts
nominal_requests(void)
{
	struct cl_amount nominal[] = { { 100, CL_CPU }, { 200 * (CL_UNIT << 20), CL_MEMORY } };

	return cl_amounts_share(nominal, CL_COUNT(nominal));
}

/* Sidecars run beside the app containers, and beside every later init container. */
static cl_amounts
containers_total(const struct kube_spec *spec, enum side side, cl_amounts missing)
{
	cl_amounts running = { 0 }, peak = { 0 };

	CL_EACH (container, spec->containers) {
		cl_amounts own = side == LIMITS ? container->limits : container->requests;
		cl_amounts beside = kube_amounts_sum(running, kube_amounts_or(own, missing));

		if (container->role == KUBE_INIT)
			peak = kube_amounts_max(peak, beside);
		else
			running = beside;
	}
	return kube_amounts_max(running, peak);
}

static cl_amounts
total(const struct kube_spec *spec, cl_amounts pod_level, cl_amounts missing)
{
	cl_amounts own = kube_amounts_or(pod_level, containers_total(spec, REQUESTS, missing));

	return kube_amounts_whole(kube_amounts_sum(own, spec->overhead));
}

cl_amounts
kube_requests(const struct kube_spec *spec)
{
	return total(spec, spec->requests, (cl_amounts){ 0 });
}

cl_amounts
kube_bound_requests(const struct kube_spec *spec)
{
	cl_amounts missing = nominal_requests();

	if (spec->requests.count) {
		cl_amounts requests = kube_requests(spec);

		CL_EACH (request, requests)
			missing = cl_amounts_with(missing, request->resource, CL_UNSET);
	}
	return total(spec, spec->requests, missing);
}

cl_amounts
kube_score_requests(const struct kube_spec *spec)
{
	return total(spec, (cl_amounts){ 0 }, nominal_requests());
}

cl_amounts
kube_container_requests(const struct kube_spec *spec)
{
	cl_amounts sum = { 0 };

	CL_EACH (each, spec->containers)
		if (each->role == KUBE_APP)
			sum = kube_amounts_sum(sum, each->written.count ? each->written
			                                                : each->requests);
	return kube_amounts_whole(sum);
}

cl_syms
kube_request_causes(const struct kube_spec *spec)
{
	cl_amounts running = { 0 };
	cl_syms causes = { 0 };

	CL_EACH (container, spec->containers) {
		if (container->role != KUBE_INIT)
			running = kube_amounts_sum(running, container->requests);
		if (container->role == KUBE_SIDECAR && container->requests.count)
			causes = cl_syms_with(causes, cl_intern("sidecars"));
		if (container->written.count)
			causes = cl_syms_with(causes, cl_intern("a resize"));
	}
	if (containers_total(spec, REQUESTS, (cl_amounts){ 0 }).at != running.at)
		causes = cl_syms_with(causes, cl_intern("an init container"));
	if (spec->requests.count)
		causes = cl_syms_with(causes, cl_intern("pod-level requests"));
	if (spec->overhead.count)
		causes = cl_syms_with(causes, cl_intern("overhead"));
	return causes;
}

cl_amounts
kube_summed_limits(const struct kube_spec *spec)
{
	cl_amounts limits =
		kube_amounts_or(spec->limits, containers_total(spec, LIMITS, (cl_amounts){ 0 }));
	kube_amount_vec overhead = { 0 };

	CL_EACH (amount, spec->overhead)
		if (cl_amount_or(limits, amount->resource, 0))
			CL_PUSH(overhead, *amount);
	return kube_amounts_whole(kube_amounts_sum(limits, kube_amounts_take(&overhead)));
}

static bool
is_limited(const struct kube_spec *spec, size_t resource)
{
	/* A container that names no device gets none; one that names no memory may take it all. */
	bool open_ended = resource == CL_CPU || resource == CL_MEMORY ||
	                  resource == cl_resource_find("ephemeral-storage");

	if (!open_ended || cl_amount_or(spec->limits, resource, 0))
		return true;
	return CL_ALL(container, spec->containers,
	              container->role == KUBE_INIT || cl_amount_or(container->limits, resource, 0));
}

cl_amounts
kube_enforced_limits(const struct kube_spec *spec)
{
	cl_amounts limits = kube_summed_limits(spec);
	kube_amount_vec enforced = { 0 };

	CL_EACH (limit, limits)
		if (is_limited(spec, limit->resource))
			CL_PUSH(enforced, *limit);
	return kube_amounts_take(&enforced);
}

struct qos {
	bool asks, guaranteed;
};

static void
weigh(struct qos *qos, cl_amounts requests, cl_amounts limits)
{
	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++) {
		cl_qty request = cl_amount_or(requests, resource, 0);
		cl_qty limit = cl_amount_or(limits, resource, 0);

		qos->asks |= request || limit;
		qos->guaranteed &= limit && request == limit;
	}
}

const char *
kube_qos_class(const struct kube_spec *spec)
{
	struct qos qos = { .guaranteed = true };

	if (spec->requests.count || spec->limits.count)
		weigh(&qos, spec->requests, spec->limits);
	else
		CL_EACH (container, spec->containers)
			weigh(&qos, container->requests, container->limits);
	if (!qos.asks)
		return "BestEffort";
	return qos.guaranteed ? "Guaranteed" : "Burstable";
}

static bool
is_huge_pages(size_t resource)
{
	return cl_starts_with(cl_resource_name(resource), "hugepages-");
}

static bool
exceeds(cl_amounts amounts, cl_amounts bounds)
{
	CL_EACH (bound, bounds)
		if (cl_amount_or(amounts, bound->resource, 0) > bound->value)
			return true;
	return false;
}

const char *
kube_pod_level_fault(const struct kube_spec *spec)
{
	cl_amounts named = kube_amounts_or(spec->requests, spec->limits);

	if (!named.count)
		return NULL;
	CL_EACH (amount, named)
		if (amount->resource > CL_MEMORY && !is_huge_pages(amount->resource))
			return "pod-level resources can only be cpu, memory and huge pages";
	if (exceeds(containers_total(spec, REQUESTS, (cl_amounts){ 0 }), spec->requests))
		return "pod-level requests must cover those of the containers";
	if (exceeds(spec->requests, spec->limits))
		return "pod-level limits must cover the requests of the containers";
	CL_EACH (container, spec->containers)
		if (container->role == KUBE_APP && exceeds(container->limits, spec->limits))
			return "pod-level limits must cover the limit of each container";
	return NULL;
}

void
kube_default_pod_requests(struct kube_spec *spec)
{
	if (!spec->limits.count)
		return;
	cl_amounts containers = containers_total(spec, REQUESTS, (cl_amounts){ 0 });
	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++)
		if (cl_amount_or(spec->requests, resource, CL_UNSET) == CL_UNSET)
			spec->requests =
				cl_amounts_with(spec->requests, resource,
			                        cl_amount_or(containers, resource, CL_UNSET));
	spec->requests = kube_amounts_or(spec->requests, spec->limits);
}
