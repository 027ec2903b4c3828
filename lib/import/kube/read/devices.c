/* Reads resource.k8s.io/v1. Its betas differ only in where some fields are. */
#include "import/kube/api/devices.h"

#include "base/quantity.h"
#include "model/cel/cel.h"

typedef CL_VEC(struct cl_attribute) attribute_vec;

static struct cl_attribute
read_attribute(struct kube_reader *reader, const json_t *all, const char *key)
{
	const json_t *typed = kube_member(reader, all, key);
	cl_sym name = cl_intern(key);

	if (json_object_get(typed, "int"))
		return (struct cl_attribute){ name, CL_IS_INTEGER,
			                      kube_integer(reader, typed, "int", 0) };
	if (json_object_get(typed, "bool"))
		return (struct cl_attribute){ name, CL_IS_BOOLEAN,
			                      kube_flag(reader, typed, "bool", false) };
	if (json_object_get(typed, "string"))
		return (struct cl_attribute){ name, CL_IS_STRING,
			                      cl_intern(kube_text(reader, typed, "string")) };
	if (json_object_get(typed, "version") &&
	    !cl_is_version(kube_text(reader, typed, "version")))
		kube_fail(reader, typed, "version", "expected a version such as 1.2.3");
	else if (!json_object_size(typed))
		kube_fail(reader, all, key, "expected an int, a bool, a string or a version");
	/* One of a later type, such as a list, is left out, and so is an error to select by. */
	return (struct cl_attribute){ json_object_get(typed, "version") ? name : 0, CL_IS_VERSION,
		                      kube_sym(reader, typed, "version") };
}

static cl_attributes
read_attributes(struct kube_reader *reader, const json_t *device)
{
	const json_t *object = kube_object(reader, device, "attributes");
	attribute_vec all = { 0 };
	cl_attributes shared;
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value)
		CL_PUSH(all, read_attribute(reader, object, key));
	CL_KEEP_IF(each, all, each->name);
	if (kube_flag(reader, device, "allowMultipleAllocations", false))
		CL_PUSH(all,
		        (struct cl_attribute){ cl_intern(KUBE_MULTIPLE), CL_IS_BOOLEAN, true });
	KUBE_TAKE(shared, all);
	return shared;
}

static void
add_amounts(struct kube_reader *reader, const json_t *object, cl_sym set, attribute_vec *all)
{
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value) {
		cl_qty amount = kube_quantity(reader, value, "value", CL_SATURATE);

		if (amount == CL_UNSET)
			kube_fail(reader, object, key, "expected an object with a value");
		CL_PUSH(*all, (struct cl_attribute){ set ? cl_internf("%s/%s", cl_name(set), key)
		                                         : cl_intern(key),
		                                     CL_IS_AMOUNT, amount });
	}
}

static cl_attributes
read_counters(struct kube_reader *reader, const json_t *parent, const char *path,
              const char *set_key)
{
	attribute_vec all = { 0 };
	cl_attributes shared;

	KUBE_EACH_ITEM (set, kube_objects(reader, parent, path))
		add_amounts(reader, kube_object(reader, set, "counters"),
		            kube_required_sym(reader, set, set_key), &all);
	KUBE_TAKE(shared, all);
	return shared;
}

/* A taint of any other effect, such as None, only informs. */
static cl_taints
with_taint(struct kube_reader *reader, cl_taints taints, const json_t *item)
{
	bool evicts = kube_text_is(reader, item, "effect", "NoExecute");
	CL_VEC(struct cl_taint) all = { 0 };

	CL_APPEND(all, taints);
	if (evicts || kube_text_is(reader, item, "effect", "NoSchedule"))
		CL_PUSH(all, (struct cl_taint){ kube_required_sym(reader, item, "key"),
		                                cl_intern(kube_text(reader, item, "value")),
		                                evicts ? CL_NO_EXECUTE : CL_NO_SCHEDULE });
	KUBE_TAKE(taints, all);
	return taints;
}

static cl_selectors
read_reach(struct kube_reader *reader, const json_t *parent)
{
	cl_sym node = kube_sym(reader, parent, "nodeName");

	return node ? kube_select_only(kube_select_one("@name", node))
	            : kube_read_node_terms(reader, parent, "nodeSelector");
}

static struct cl_pool_device
read_device(struct kube_reader *reader, const json_t *item)
{
	const json_t *basic = kube_object(reader, item, "basic"), *body = basic ? basic : item;
	struct cl_pool_device device = { .name = kube_required_sym(reader, item, "name"),
		                         .resource = CL_NONE };
	attribute_vec capacity = { 0 };

	kube_check_fields(
		reader, body,
		" allNodes allowMultipleAllocations attributes bindingConditions"
		" bindingFailureConditions bindsToNode capacity consumesCounters name nodeName"
		" nodeSelector taints ");
	device.attributes = read_attributes(reader, body);
	add_amounts(reader, kube_object(reader, body, "capacity"), 0, &capacity);
	KUBE_TAKE(device.capacity, capacity);
	device.consumes = read_counters(reader, body, "consumesCounters", "counterSet");
	device.nodes = read_reach(reader, body);
	KUBE_EACH_ITEM (taint, kube_objects(reader, body, "taints"))
		device.taints = with_taint(reader, device.taints, taint);
	return device;
}

void
kube_read_slice(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	CL_VEC(struct cl_pool_device) devices = { 0 };
	struct kube_slice *slice = object;

	kube_check_fields(reader, spec,
	                  " allNodes devices driver nodeName nodeSelector perDeviceNodeSelection "
	                  "pool sharedCounters ");
	slice->driver = kube_required_sym(reader, reader->root, "spec.driver");
	slice->pool = kube_required_sym(reader, reader->root, "spec.pool.name");
	slice->generation = kube_integer(reader, spec, "pool.generation", 0);
	slice->slices = kube_integer(reader, spec, "pool.resourceSliceCount", 1);
	slice->node = kube_sym(reader, spec, "nodeName");
	slice->nodes = kube_read_node_terms(reader, spec, "nodeSelector");
	if (!slice->node && !slice->nodes.count && !kube_flag(reader, spec, "allNodes", false) &&
	    !kube_flag(reader, spec, "perDeviceNodeSelection", false))
		kube_fail(reader, spec, "nodeName",
		          "missing, and nothing else says which nodes have its devices");
	slice->counters = read_counters(reader, spec, "sharedCounters", "name");
	KUBE_EACH_ITEM (device, kube_objects(reader, spec, "devices"))
		CL_PUSH(devices, read_device(reader, device));
	KUBE_TAKE(slice->devices, devices);
}

static cl_syms
read_expressions(struct kube_reader *reader, const json_t *parent)
{
	cl_sym_vec all = { 0 };

	KUBE_EACH_ITEM (selector, kube_objects(reader, parent, "selectors")) {
		kube_check_fields(reader, selector, " cel ");
		if (kube_object(reader, selector, "cel"))
			CL_PUSH(all, kube_required_sym(reader, selector, "cel.expression"));
	}
	return kube_syms_take(&all);
}

/* Fields that are not known are the business of the pods that need the object. */
static cl_syms
with_unknown(struct kube_reader *reader, cl_syms unmodelled)
{
	CL_EACH (field, reader->unknown)
		unmodelled = cl_syms_with(unmodelled, *field);
	reader->unknown = (cl_syms){ 0 };
	return unmodelled;
}

void
kube_read_device_class(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	struct kube_device_class *class = object;

	kube_check_fields(reader, spec, " config extendedResourceName selectors ");
	class->select = read_expressions(reader, spec);
	class->extended_resource = kube_sym(reader, spec, "extendedResourceName");
	class->unmodelled = with_unknown(reader, class->unmodelled);
}

static const char request_fields[] = " adminAccess allocationMode capacity count deviceClassName"
				     " firstAvailable name selectors tolerations ";

static struct cl_claim_request
read_request(struct kube_reader *reader, const json_t *body, cl_sym group, cl_sym name,
             cl_syms *unmodelled)
{
	static const char *const modes[] = { "ExactCount", "All", NULL };
	struct cl_claim_request request = { .name = name, .group = group, .resource = CL_NONE };
	int64_t count = kube_count(reader, body, "count", 1);

	kube_check_fields(reader, body, request_fields);
	request.class = kube_required_sym(reader, body, "deviceClassName");
	request.all = kube_choice(reader, body, "allocationMode", modes);
	request.count = request.all || !count ? 1 : (int32_t)CL_MIN(count, 1000000);
	request.admin = kube_flag(reader, body, "adminAccess", false);
	request.select = read_expressions(reader, body);
	request.tolerate = kube_read_tolerations(reader, body, "tolerations", unmodelled);
	if (kube_is_set(reader, body, "capacity"))
		*unmodelled = cl_syms_with(
			*unmodelled, cl_intern("a request for a part of a device's capacity"));
	return request;
}

static void
read_requests(struct kube_reader *reader, const json_t *devices, struct kube_device_claim *claim)
{
	const char *version = kube_text(reader, reader->root, "apiVersion");
	CL_VEC(struct cl_claim_request) all = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, devices, "requests")) {
		const json_t *exactly = kube_object(reader, item, "exactly");
		const json_t *choices = kube_objects(reader, item, "firstAvailable");
		cl_sym name = kube_required_sym(reader, item, "name");

		if (!strcmp(version, "resource.k8s.io/v1beta1"))
			kube_check_fields(reader, item, request_fields);
		else if (exactly ||
		         cl_is_listed(version, " resource.k8s.io/v1 resource.k8s.io/v1beta2 "))
			kube_check_fields(reader, item,
			                  exactly ? " exactly name " : " firstAvailable name ");
		if (!json_array_size(choices))
			CL_PUSH(all, read_request(reader, exactly ? exactly : item, name, name,
			                          &claim->unmodelled));
		KUBE_EACH_ITEM (choice, choices) {
			cl_sym full = kube_qualify(name, kube_required_sym(reader, choice, "name"));

			CL_PUSH(all, read_request(reader, choice, name, full, &claim->unmodelled));
		}
	}
	KUBE_TAKE(claim->claim.requests, all);
}

static void
read_constraints(struct kube_reader *reader, const json_t *devices, struct kube_device_claim *claim)
{
	CL_VEC(struct cl_claim_match) all = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, devices, "constraints")) {
		struct cl_claim_match match = { .attribute =
			                                kube_sym(reader, item, "matchAttribute"),
			                        .requests = kube_syms(reader, item, "requests") };

		kube_check_fields(reader, item, " distinctAttribute matchAttribute requests ");
		if (match.attribute && !strchr(cl_name(match.attribute), '/'))
			kube_fail(reader, item, "matchAttribute",
			          "expected a domain, as in gpu.example.com/model");
		if (match.attribute)
			CL_PUSH(all, match);
		else
			claim->unmodelled = cl_syms_with(
				claim->unmodelled,
				cl_intern("a device constraint other than matchAttribute"));
	}
	KUBE_TAKE(claim->claim.match, all);
}

static void
read_allocation(struct kube_reader *reader, struct kube_device_claim *claim)
{
	const json_t *allocation = kube_object(reader, reader->root, "status.allocation");
	CL_VEC(struct kube_result) results = { 0 };

	claim->is_allocated = allocation;
	claim->nodes = kube_read_node_terms(reader, allocation, "nodeSelector");
	KUBE_EACH_ITEM (item, kube_objects(reader, allocation, "devices.results"))
		if (!kube_sym(reader, item, "shareID"))
			CL_PUSH(results, (struct kube_result){
						 kube_required_sym(reader, item, "request"),
						 kube_required_sym(reader, item, "driver"),
						 kube_required_sym(reader, item, "pool"),
						 kube_required_sym(reader, item, "device"),
						 kube_flag(reader, item, "adminAccess", false) });
	KUBE_TAKE(claim->results, results);
}

void
kube_read_device_claim(struct kube_reader *reader, void *object)
{
	struct kube_device_claim *claim = object;
	const json_t *spec = kube_object(
		reader, reader->root,
		kube_sym_is(claim->meta.self.kind, "ResourceClaim") ? "spec" : "spec.spec");
	const json_t *devices = kube_object(reader, spec, "devices");

	if (!spec)
		kube_fail(reader, reader->root, "spec", "missing, or without the claim's own");
	kube_check_fields(reader, spec, " devices ");
	kube_check_fields(reader, devices, " config constraints requests ");
	read_requests(reader, devices, claim);
	read_constraints(reader, devices, claim);
	read_allocation(reader, claim);
	claim->is_going = kube_time(reader, reader->root, "metadata.deletionTimestamp") != CL_UNSET;
	claim->unmodelled = with_unknown(reader, claim->unmodelled);
}

void
kube_read_taint_rule(struct kube_reader *reader, void *object)
{
	const json_t *selector = kube_object(reader, reader->root, "spec.deviceSelector");
	struct kube_taint_rule *rule = object;

	kube_check_fields(reader, selector, " device deviceClassName driver pool selectors ");
	rule->driver = kube_sym(reader, selector, "driver");
	rule->pool = kube_sym(reader, selector, "pool");
	rule->device = kube_sym(reader, selector, "device");
	rule->class = kube_sym(reader, selector, "deviceClassName");
	rule->select = read_expressions(reader, selector);
	if (selector)
		rule->taints = with_taint(reader, rule->taints,
		                          kube_object(reader, reader->root, "spec.taint"));
}
