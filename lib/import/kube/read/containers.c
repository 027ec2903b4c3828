/* What a pod's containers bring to scheduling: resources, host ports and images. */
#include "import/kube/read/spec.h"

struct gathered {
	CL_VEC(struct kube_container) containers;
	CL_VEC(struct cl_port) ports;
	cl_sym_vec images;
	cl_syms unmodelled;
	bool host_network, resize_refused;
};

/* A live pod's "1288490188800m" is how the API server writes 1.2Gi, so only tiny ones are typos. */
static void
check_unit(struct kube_reader *reader, const char *key, const struct cl_amount *amount,
           const json_t *written)
{
	const char *name = cl_resource_name(amount->resource), *text = json_string_value(written);
	bool is_tiny = amount->value > 0 && amount->value < (CL_UNIT << 20);
	struct cl_error advice;

	if (text && (is_tiny || amount->resource == CL_CPU) &&
	    cl_is_suffix_typo(amount->resource, text, &advice))
		kube_warn(reader->kube, reader->meta, "%s.%s: %s", key, name, advice.text);
	else if (is_tiny && amount->resource == CL_MEMORY && !reader->meta->live &&
	         (!text || !text[strspn(text, "0123456789")]))
		kube_warn(reader->kube, reader->meta,
		          "%s.memory: a bare number is bytes; did you mean \"%lldMi\"?", key,
		          (long long)(amount->value / CL_UNIT));
}

static cl_amounts
read_amounts(struct kube_reader *reader, const json_t *resources, const char *key)
{
	cl_amounts amounts = kube_amounts(reader, resources, key, 0);
	const json_t *object = json_object_get(resources, key);

	CL_EACH (amount, amounts) {
		const char *name = cl_resource_name(amount->resource);

		check_unit(reader, key, amount, json_object_get(object, name));
		cl_map_put(&reader->kube->node_keys, cl_intern(name));
		if (amount->value % CL_UNIT && strchr(name, '/'))
			kube_fail(reader, object, name, "must be a whole number");
	}
	return amounts;
}

static void
read_resources(struct kube_reader *reader, const json_t *parent, cl_amounts *requests,
               cl_amounts *limits)
{
	const json_t *resources = kube_object(reader, parent, "resources");

	kube_check_fields(reader, resources, " requests limits claims ");
	*requests = read_amounts(reader, resources, "requests");
	*limits = read_amounts(reader, resources, "limits");
	CL_EACH (request, *requests)
		if (request->value > cl_amount_or(*limits, request->resource, CL_UNLIMITED))
			kube_fail(reader, json_object_get(resources, "requests"),
			          cl_resource_name(request->resource), "is above its limit");
}

/* While it is resized, a pod or container holds the larger size, unless the kubelet has refused. */
static cl_amounts
resized(struct kube_reader *reader, const json_t *status, cl_amounts wanted, bool refused)
{
	if (!kube_object(reader, status, "resources"))
		return wanted;
	cl_amounts actual = kube_amounts(reader, status, "resources.requests", 0);
	actual = kube_amounts_max(actual, kube_amounts(reader, status, "allocatedResources", 0));
	return refused ? actual : kube_amounts_max(actual, wanted);
}

static const json_t *
status_of(struct kube_reader *reader, const json_t *statuses, cl_sym container)
{
	KUBE_EACH_ITEM (status, statuses)
		if (kube_text_is(reader, status, "name", cl_name(container)))
			return status;
	return NULL;
}

/* The status has the whole pod's amounts, of which only those named at pod level count. */
static void
resize_pod(struct kube_reader *reader, const json_t *status, bool refused, struct kube_spec *spec)
{
	cl_amounts wanted = spec->requests, held = resized(reader, status, wanted, refused);

	CL_EACH (amount, wanted)
		spec->requests =
			cl_amounts_with(spec->requests, amount->resource,
		                        cl_amount_or(held, amount->resource, amount->value));
}

static void
read_ports(struct kube_reader *reader, const json_t *container, struct gathered *all)
{
	static const char *const protocols[] = { "TCP", "UDP", "SCTP", NULL };

	KUBE_EACH_ITEM (item, kube_objects(reader, container, "ports")) {
		struct cl_port port = { .number =
			                        (int32_t)kube_count(reader, item, "hostPort", 0) };

		if (!port.number && all->host_network)
			port.number = (int32_t)kube_count(reader, item, "containerPort", 0);
		if (!port.number)
			continue;
		kube_member(reader, item, "containerPort"); /* by which a patch names the port */
		port.protocol =
			cl_intern(protocols[kube_choice(reader, item, "protocol", protocols)]);
		if (!kube_text_is(reader, item, "hostIP", "0.0.0.0"))
			port.address = kube_sym(reader, item, "hostIP");
		CL_PUSH(all->ports, port);
	}
}

static void
read_image(struct kube_reader *reader, const json_t *container, struct gathered *all)
{
	const char *name = kube_text(reader, container, "image"), *slash = strrchr(name, '/');
	cl_sym image =
		strchr(slash ? slash : name, ':') ? cl_intern(name) : cl_internf("%s:latest", name);

	cl_map_put(&reader->kube->images, image);
	CL_PUSH(all->images, image);
}

/* HAMi and Volcano take these from each device. They are no amounts of a node's. */
static void
drop_extender_resources(struct kube_container *container, struct gathered *all)
{
	static const char *const names[] = {
		"nvidia.com/gpucores",          "nvidia.com/gpumem",
		"nvidia.com/gpumem-percentage", "volcano.sh/vgpu-cores",
		"volcano.sh/vgpu-memory",       "volcano.sh/vgpu-memory-percentage"
	};

	for (size_t i = 0; i < CL_COUNT(names); i++) {
		cl_id resource = cl_resource_find(names[i]);

		if (cl_amount_or(container->requests, resource, CL_UNSET) == CL_UNSET)
			continue;
		container->requests = cl_amounts_with(container->requests, resource, CL_UNSET);
		container->limits = cl_amounts_with(container->limits, resource, CL_UNSET);
		all->unmodelled = cl_syms_with(all->unmodelled, cl_intern(names[i]));
	}
}

static void
read_list(struct kube_reader *reader, const json_t *containers, const json_t *statuses,
          enum kube_container_type role, struct gathered *all)
{
	KUBE_EACH_ITEM (item, containers) {
		struct kube_container container = { .name = kube_sym(reader, item, "name"),
			                            .role = role };

		kube_check_spelling(reader, item, " resources ports restartPolicy ");
		if (role == KUBE_INIT && kube_text_is(reader, item, "restartPolicy", "Always"))
			container.role = KUBE_SIDECAR;
		read_resources(reader, item, &container.requests, &container.limits);
		container.requests = kube_amounts_or(container.requests, container.limits);
		if (container.role != KUBE_INIT) {
			cl_amounts held =
				resized(reader, status_of(reader, statuses, container.name),
			                container.requests, all->resize_refused);

			if (held.at != container.requests.at)
				container.written = container.requests;
			container.requests = held;
			read_ports(reader, item, all);
		}
		drop_extender_resources(&container, all);
		read_image(reader, item, all);
		CL_PUSH(all->containers, container);
	}
}

static bool
is_resize_refused(struct kube_reader *reader, const json_t *status)
{
	if (!status)
		return false;
	/* Before version 1.33 it was a field, not a condition. */
	return kube_text_is(reader, status, "resize", "Infeasible") ||
	       kube_text_is(reader, kube_condition(reader, "PodResizePending"), "reason",
	                    "Infeasible");
}

void
kube_read_containers(struct kube_reader *reader, const json_t *json, const json_t *status,
                     struct kube_spec *spec)
{
	struct gathered all = { .unmodelled = spec->unmodelled,
		                .host_network = spec->host_network,
		                .resize_refused = is_resize_refused(reader, status) };
	const json_t *init = kube_objects(reader, json, "initContainers");
	const json_t *app = kube_objects(reader, json, "containers");

	if (!json_array_size(app))
		kube_fail(reader, json, "containers", "missing");
	read_list(reader, init, kube_objects(reader, status, "initContainerStatuses"), KUBE_INIT,
	          &all);
	read_list(reader, app, kube_objects(reader, status, "containerStatuses"), KUBE_APP, &all);
	read_resources(reader, json, &spec->requests, &spec->limits);
	if (spec->requests.count)
		resize_pod(reader, status, all.resize_refused, spec);
	spec->overhead = kube_amounts(reader, json, "overhead", 0);
	KUBE_TAKE(spec->containers, all.containers);
	KUBE_TAKE(spec->ports, all.ports);
	spec->unmodelled = all.unmodelled;
	spec->images = kube_syms_take(&all.images);
}
