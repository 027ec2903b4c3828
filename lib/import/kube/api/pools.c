/* Joins the newest slices of each pool, with the taints that rules add and the claims that no pod
 * has. */
#include "import/kube/api/devices.h"

#include "model/cel/cel.h"
#include "stream/kinds.h"

/* A pool in the making. */
struct joining {
	struct kube *kube;
	CL_VEC(struct cl_attribute) counters;
	CL_VEC(struct cl_pool_device) devices;
	struct cl_map names; /* of its devices */
	const char *fault;
};

cl_sym
kube_pool_name(cl_sym driver, cl_sym pool, cl_sym node)
{
	/* Nodes of one sort then have pools of the same names. */
	return pool == node
	               ? driver
	               : cl_internf("%s%c%s", cl_name(driver), node ? ':' : '/', cl_name(pool));
}

static uint64_t
pool_key(const struct kube_slice *slice)
{
	return cl_pair(slice->driver, slice->pool);
}

static uint64_t
device_key(cl_sym driver, cl_sym pool, cl_sym device)
{
	const cl_sym parts[] = { driver, pool, device };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static void
note_idle_claims(struct kube *kube)
{
	KUBE_EACH (const struct kube_device_claim, claim, kube, KUBE_DEVICE_CLAIMS)
		CL_EACH (each, claim->results)
			if (!claim->is_in_use && !each->admin)
				*cl_map_put(&kube->devices.held,
				            device_key(each->driver, each->pool, each->device)) =
					claim->meta.self.id;
}

void
kube_gather_pools(struct kube *kube)
{
	struct kube_devices *devices = &kube->devices;
	struct cl_map newest = { 0 };

	kube_find_claims_in_use(kube);
	note_idle_claims(kube);
	KUBE_EACH (const struct kube_slice, slice, kube, KUBE_SLICES) {
		uint64_t *generation = cl_map_put(&newest, pool_key(slice));

		*generation = CL_MAX(*generation, (uint64_t)slice->generation);
	}
	KUBE_EACH (struct kube_slice, slice, kube, KUBE_SLICES) {
		bool is_first = true;

		if ((uint64_t)slice->generation != *cl_map_get(&newest, pool_key(slice)))
			continue;
		KUBE_EACH_UNDER (const struct kube_slice, other, &devices->slices, pool_key(slice))
			is_first &= other->node != slice->node;
		if (is_first)
			kube_index_add(&devices->pools, slice->node, slice);
		kube_index_add(&devices->slices, pool_key(slice), slice);
		if (kube_has_node(kube, slice->node))
			cl_import_lose(kube->import, slice->meta.origin,
			               "a ResourceSlice is for a node that is a record already; "
			               "give the dump itself");
	}
	KUBE_EACH (const struct kube_taint_rule, rule, kube, KUBE_TAINT_RULES)
		if (!rule->meta.recalled && cl_import_model(kube->import)->nodes.count)
			cl_import_lose(kube->import, rule->meta.origin,
			               "a DeviceTaintRule is for nodes that are records already; "
			               "give the dump itself");
	cl_map_free(&newest);
}

static bool
rule_selects(struct joining *joining, const struct kube_taint_rule *rule,
             const struct kube_slice *slice, const struct cl_pool_device *device)
{
	const struct kube_device_class *class =
		kube_find(joining->kube, KUBE_DEVICE_CLASSES, "DeviceClass", rule->class);
	struct cl_claim_request like = { .resource = CL_NONE,
		                         .select = rule->select,
		                         .class_select = class ? class->select : (cl_syms){ 0 } };

	if ((rule->driver && rule->driver != slice->driver) ||
	    (rule->pool && rule->pool != slice->pool) ||
	    (rule->device && rule->device != device->name))
		return false;
	if (!cl_is_understood(&like) || (rule->class && !class)) {
		joining->fault = "may be tainted by a DeviceTaintRule that cannot be followed";
		return false;
	}
	return cl_request_selects(&like, slice->driver, device);
}

static cl_taints
taints_of(struct joining *joining, const struct kube_slice *slice,
          const struct cl_pool_device *device)
{
	CL_VEC(struct cl_taint) all = { 0 };
	cl_taints shared;

	CL_APPEND(all, device->taints);
	KUBE_EACH (const struct kube_taint_rule, rule, joining->kube, KUBE_TAINT_RULES)
		if (rule_selects(joining, rule, slice, device))
			CL_APPEND(all, rule->taints);
	KUBE_TAKE(shared, all);
	return shared;
}

/* Before version 1.35 counters belong to a slice, so two slices of a pool may use one name. */
static cl_attributes
renamed(cl_attributes counters, const struct kube_slice *slice)
{
	CL_VEC(struct cl_attribute) all = { 0 };

	CL_APPEND(all, counters);
	CL_EACH (each, all)
		each->name = kube_qualify(slice->meta.name, each->name);
	KUBE_TAKE(counters, all);
	return counters;
}

static void
add_slice(struct joining *joining, const struct kube_slice *slice, bool has_own_reach)
{
	bool clashes = CL_ANY(own, slice->counters,
	                      CL_ANY(each, joining->counters, each->name == own->name));
	cl_attributes counters = clashes ? renamed(slice->counters, slice) : slice->counters;

	CL_APPEND(joining->counters, counters);
	CL_EACH (given, slice->devices) {
		const uint64_t *holder =
			cl_map_get(&joining->kube->devices.held,
		                   device_key(slice->driver, slice->pool, given->name));
		struct cl_pool_device device = *given;

		device.held_by = holder ? (cl_sym)*holder : 0;
		device.taints = taints_of(joining, slice, given);
		device.consumes = clashes ? renamed(device.consumes, slice) : device.consumes;
		if (slice->node || (has_own_reach && slice->nodes.count))
			device.nodes = slice->nodes;
		if ((*cl_map_put(&joining->names, device.name))++)
			joining->fault = "has two devices of one name";
		else
			CL_PUSH(joining->devices, device);
	}
}

static bool
has_counters_for(const struct joining *joining, const struct cl_pool_device *device)
{
	return CL_ALL(own, device->consumes,
	              CL_ANY(each, joining->counters, each->name == own->name));
}

/* Whether it takes all of one set of counters, as a whole GPU does and a partition does not. */
static bool
is_whole(const struct joining *joining, const struct cl_pool_device *device)
{
	const char *first = device->consumes.count ? cl_name(device->consumes.at->name) : NULL;
	size_t length = first ? (size_t)(strrchr(first, '/') + 1 - first) : 0;

	return !first ||
	       CL_ALL(counter, joining->counters,
	              strncmp(cl_name(counter->name), first, length) != 0 ||
	                      CL_ANY(own, device->consumes,
	                             own->name == counter->name && own->value == counter->value));
}

/* NVIDIA's driver also lists MIG instances and channels, which it tells apart by their type. */
static cl_id
resource_of(const struct joining *joining, cl_sym driver, const struct cl_pool_device *device)
{
	const struct cl_attribute *type = cl_attribute_of(device->attributes, driver, "type");
	bool is_gpu = strstr(cl_name(driver), "gpu");
	const char *sort =
		type && type->type == CL_IS_STRING ? cl_name((cl_sym)type->value) : "gpu";
	struct cl_error err;
	cl_id resource;

	if ((is_gpu && !strstr(sort, "gpu")) || !is_whole(joining, device) ||
	    cl_resource_add(
		    cl_name(cl_internf("%s/%s", cl_name(driver), is_gpu ? "gpu" : "device")),
		    &resource, &err) < 0)
		return CL_NONE;
	return resource;
}

/* The pool that the slice is the first of. *doubt gets what is wrong with it, or 0. */
static struct cl_device_pool
join(struct kube *kube, const struct kube_slice *first, cl_sym *doubt)
{
	struct cl_device_pool pool = { .name = kube_pool_name(first->driver, first->pool,
		                                              first->node),
		                       .driver = first->driver,
		                       .nodes = first->nodes };
	struct joining joining = { .kube = kube };
	int64_t slices = 0;

	KUBE_EACH_UNDER (const struct kube_slice, slice, &kube->devices.slices, pool_key(first)) {
		slices++;
		if (slice->nodes.at != first->nodes.at)
			pool.nodes = (cl_selectors){ 0 };
	}
	KUBE_EACH_UNDER (const struct kube_slice, slice, &kube->devices.slices, pool_key(first))
		if (slice->node == first->node)
			add_slice(&joining, slice, !pool.nodes.count);
	if (slices != first->slices ||
	    !CL_ALL(device, joining.devices, has_counters_for(&joining, device)))
		joining.fault = "lacks some of its ResourceSlices";
	CL_KEEP_IF(device, joining.devices, has_counters_for(&joining, device));
	CL_EACH (device, joining.devices)
		device->resource =
			first->node ? resource_of(&joining, pool.driver, device) : CL_NONE;
	*doubt = joining.fault ? cl_internf("the pool %s of %s %s", cl_name(first->pool),
	                                    cl_name(first->driver), joining.fault)
	                       : 0;
	KUBE_TAKE(pool.counters, joining.counters);
	KUBE_TAKE(pool.devices, joining.devices);
	cl_map_free(&joining.names);
	return pool;
}

void
kube_write_own_pools(struct kube *kube, cl_sym node, cl_syms *unmodelled)
{
	CL_VEC(struct cl_device_pool) pools = { 0 };
	cl_sym doubt;

	KUBE_EACH_UNDER (const struct kube_slice, first, &kube->devices.pools, node) {
		CL_PUSH(pools, join(kube, first, &doubt));
		if (doubt)
			*unmodelled = cl_syms_with(*unmodelled, doubt);
	}
	kube_write_list(&kube->out, "device_pools", &cl_device_pool_item, pools.at, pools.count);
	free(pools.at);
}

int
kube_emit_pools(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH_UNDER (const struct kube_slice, first, &kube->devices.pools, 0) {
		struct cl_encoder encoder = { .out = &kube->out };
		cl_sym doubt;
		struct cl_device_pool pool = join(kube, first, &doubt);

		if (doubt)
			cl_import_lose(kube->import, first->meta.origin, cl_name(doubt));
		cl_encode_record_start(&encoder, CL_KIND_DEVICE_POOL, &pool);
		cl_text_free(&encoder.scratch);
		if (kube_emit(kube, &first->meta, err) < 0)
			return -1;
	}
	return 0;
}
