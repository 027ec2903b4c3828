/* What a pod's claims to devices mean for its placement. */
#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "model/cel/cel.h"

#define NO_SLICES "no ResourceSlice is in the input"

/* What one request finds among all the devices of the input. */
struct survey {
	const struct cl_claim_request *request;
	cl_id resource; /* that all which it selects count as, or CL_NONE */
	bool selects_any, selects_multiple;
	int64_t most; /* that it selects of one node's */
	cl_sym error; /* or 0 */
};

static struct kube_device_claim *
find_claim(const struct kube *kube, const struct kube_pod *pod, const char *kind, cl_sym name)
{
	return name ? kube_find(kube, KUBE_DEVICE_CLAIMS, kind,
	                        kube_qualify(pod->meta.namespace, name))
	            : NULL;
}

/* The claim that the pod names or that was made for it, if that is in the input. */
static struct kube_device_claim *
claim_of(const struct kube *kube, const struct kube_pod *pod,
         const struct kube_claim_source *source)
{
	cl_sym made = pod->meta.live ? cl_label_value(pod->made_claims, source->name) : 0;

	return find_claim(kube, pod, "ResourceClaim", source->claim ? source->claim : made);
}

static bool
has_node(const struct kube_pod *pod)
{
	return pod->node && pod->state < CL_COMPLETED;
}

void
kube_find_claims_in_use(struct kube *kube)
{
	cl_sym no_slices = cl_sym_find(NO_SLICES);

	kube->devices.are_allocated =
		no_slices && CL_ANY(job, cl_import_model(kube->import)->jobs,
	                            cl_syms_have(job->lifecycle->unmodelled, no_slices));
	KUBE_EACH (const struct kube_device_claim, claim, kube, KUBE_DEVICE_CLAIMS)
		kube->devices.are_allocated |= claim->results.count > 0;
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		CL_EACH (source, pod->spec->device_claims) {
			struct kube_device_claim *claim = claim_of(kube, pod, source);

			if (!has_node(pod) || pod->meta.recalled)
				continue;
			if (claim)
				claim->is_in_use = true;
			else
				kube->devices.unknown_user = pod->meta.self.id;
		}
}

void
kube_count_claim_users(struct kube *kube)
{
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		CL_EACH (source, pod->spec->device_claims) {
			struct kube_device_claim *claim =
				find_claim(kube, pod, "ResourceClaim", source->claim);

			if (claim && !claim->meta.recalled && pod->state < CL_COMPLETED)
				claim->is_private = !claim->users++ && !pod->meta.owner.kind &&
				                    !pod->controller && pod->tasks <= 1;
		}
}

static void
survey_device(struct survey *survey, const struct cl_device_pool *pool,
              const struct cl_pool_device *device, int64_t *selected)
{
	const cl_syms lists[] = { survey->request->class_select, survey->request->select };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		CL_EACH (each, lists[i]) {
			enum cl_answer answer = cl_cel_fault(*each)
			                                ? CL_YES
			                                : cl_cel_holds(*each, pool->driver, device);

			if (answer == CL_MAYBE && !survey->error)
				survey->error = cl_internf("a device selector that fails on %s of "
				                           "%s, which stops the scheduler: %.200s",
				                           cl_name(device->name),
				                           cl_name(pool->name), cl_name(*each));
			if (answer != CL_YES)
				return;
		}
	survey->resource = !survey->selects_any || survey->resource == device->resource
	                           ? device->resource
	                           : CL_NONE;
	survey->selects_any = true;
	survey->selects_multiple |= cl_attribute_of(device->attributes, 0, KUBE_MULTIPLE) != NULL;
	++*selected;
}

static void
survey_pools(struct survey *survey, cl_device_pools pools)
{
	int64_t selected = 0;

	CL_EACH (pool, pools)
		CL_EACH (device, pool->devices)
			survey_device(survey, pool, device, &selected);
	survey->most = CL_MAX(survey->most, selected);
}

static const struct survey *
survey_of(struct kube *kube, const struct cl_claim_request *request)
{
	const struct cl_model *model = cl_import_model(kube->import);
	const void *question[] = { request->class_select.at, request->select.at };
	uint64_t key = (uintptr_t)cl_share(question, sizeof(question));
	const struct kube_link *known = kube_index_first(&kube->devices.surveys, key);
	struct survey survey = { request, CL_NONE, .selects_any = false };

	if (known)
		return known->object;
	CL_EACH (node, model->nodes)
		survey_pools(&survey, node->pools);
	CL_EACH (offer, model->offers)
		survey_pools(&survey, offer->node.pools);
	CL_EACH (pool, model->device_pools)
		survey_pools(&survey, (cl_device_pools){ pool, 1 });
	survey.request = NULL;
	kube_index_add(&kube->devices.surveys, key,
	               cl_arena_copy(&kube->arena, &survey, sizeof(survey)));
	return kube_index_first(&kube->devices.surveys, key)->object;
}

/* Where the allocator meets an error on any node, the scheduler places the pod on none. */
static void
foresee_errors(struct kube *kube, struct kube_job *job, const struct cl_claim *claim,
               const struct cl_claim_request *request, const struct survey *survey)
{
	if (survey->error)
		kube_cannot_model(job, survey->error);
	if (request->all && CL_ANY(match, claim->match, cl_match_binds(match, request)))
		kube_cannot_model(job, cl_intern("a matchAttribute over all devices, which stops "
		                                 "the scheduler if they differ"));
	if (request->all && request->name == request->group && survey->most > CL_MAX_CLAIMED)
		kube_cannot_model(
			job,
			cl_intern(
				"a request for all of over 32 devices, which stops the scheduler"));
	if (survey->selects_multiple)
		cl_import_lose(kube->import, job->pod->meta.origin,
		               "a pod may claim a device that allows multiple allocations");
}

static bool
lists_classes(const struct kube *kube)
{
	KUBE_EACH (const struct kube_meta, class, kube, KUBE_DEVICE_CLASSES)
		if (class->created != CL_UNSET)
			return true;
	return false;
}

static void
complete(struct kube *kube, struct kube_job *job, const struct cl_claim *claim,
         struct cl_claim_request *request)
{
	const struct kube_device_class *class =
		kube_find(kube, KUBE_DEVICE_CLASSES, "DeviceClass", request->class);

	if (!class && lists_classes(kube) && !job->pod->node)
		kube_refuse(kube, job, KUBE_WAIT,
		            cl_internf("DeviceClass %s does not exist", cl_name(request->class)));
	else if (!class)
		kube_cannot_model(job, kube_missing("DeviceClass", request->class));
	if (!class)
		return;
	CL_APPEND(job->unmodelled, class->unmodelled);
	request->class_select = class->select;
	const struct survey *survey = survey_of(kube, request);

	request->resource = survey->resource;
	foresee_errors(kube, job, claim, request, survey);
}

/* The allocator forgets which alternative it is in, and what the second selects after a first of
 * "all". */
static void
follow_fault(const struct cl_claim_request *first, struct cl_claim_request *request)
{
	request->falls_back = request != first;
	if (first->all && request == first + 1) {
		request->resource = first->resource;
		request->class_select = first->class_select;
		request->select = first->select;
	}
}

/* Returns false if a device is no longer listed as what it was, as when its driver withdrew it. */
static bool
add_grants(struct kube *kube, struct kube_job *job, const struct kube_device_claim *given,
           const struct cl_claim *claim)
{
	const struct cl_model *model = cl_import_model(kube->import);
	cl_id node = cl_model_find(model, CL_KIND_NODE, job->pod->node);
	bool are_counted = true;

	CL_EACH (each, given->results) {
		struct cl_claim_grant grant = { claim->name, each->request,
			                        kube_pool_name(each->driver, each->pool, 0),
			                        each->device, 0 };
		const struct cl_claim_request *request =
			cl_request_granted((cl_claims){ claim, 1 }, &grant);
		const struct cl_pool_device *device = cl_device_granted(
			(cl_device_pools){ model->device_pools.at, model->device_pools.count },
			&grant);

		if (!device)
			grant.pool = kube_pool_name(each->driver, each->pool, job->pod->node);
		if (!device && node != CL_NONE)
			device = cl_device_granted(model->nodes.at[node].pools, &grant);
		if (device && request &&
		    CL_ANY(taint, device->taints,
		           taint->effect == CL_NO_EXECUTE &&
		                   !cl_tolerates(request->tolerate, taint)))
			kube_cannot_model(job,
			                  cl_internf("its eviction for a taint of the device %s",
			                             cl_name(each->device)));
		CL_PUSH(job->grants, grant);
		are_counted &=
			device && request &&
			(request->resource == CL_NONE || request->resource == device->resource);
	}
	return are_counted;
}

static bool
is_held_in(cl_device_pools pools, cl_sym claim)
{
	return CL_ANY(pool, pools, CL_ANY(device, pool->devices, device->held_by == claim));
}

/* Whether it has devices that no job holds for it, so that its pods only need to reach them. */
static bool
is_idle(const struct kube *kube, const struct kube_device_claim *claim)
{
	const struct cl_model *model = cl_import_model(kube->import);

	if (!claim->meta.recalled || !claim->is_allocated)
		return claim->is_allocated && !claim->is_in_use;
	return CL_ANY(node, model->nodes, is_held_in(node->pools, claim->meta.self.id)) ||
	       is_held_in((cl_device_pools){ model->device_pools.at, model->device_pools.count },
	                  claim->meta.self.id);
}

static void
add_claim(struct kube *kube, struct kube_job *job, const struct kube_claim_source *source,
          const struct kube_device_claim *given)
{
	CL_VEC(struct cl_claim_request) requests = { 0 };
	struct cl_claim claim = given->claim;

	claim.shared = source->claim && !given->is_private;
	claim.name = claim.shared ? given->meta.self.id : source->name;
	if (!claim.requests.count || CL_ANY(each, job->device_claims, each->name == claim.name))
		return;
	CL_APPEND(job->unmodelled, given->unmodelled);
	CL_APPEND(requests, claim.requests);
	const struct cl_claim_request *first = requests.at;

	CL_EACH (request, requests) {
		first = first->group == request->group ? first : request;
		complete(kube, job, &claim, request);
		if (request->all && kube->newest_minor < 36)
			follow_fault(first, request);
	}
	claim.requests.at = requests.at;
	/* Otherwise it would be counted against the devices that remain. */
	if (job->pod->node && !add_grants(kube, job, given, &claim))
		CL_EACH (request, requests)
			request->resource = CL_NONE;
	KUBE_TAKE(claim.requests, requests);
	CL_PUSH(job->device_claims, claim);
}

static void
follow(struct kube *kube, struct kube_job *job, const struct kube_claim_source *source)
{
	const struct kube_pod *pod = job->pod;
	const struct kube_device_claim *made = claim_of(kube, pod, source);
	const struct kube_device_claim *given =
		made ? made : find_claim(kube, pod, "ResourceClaimTemplate", source->template);

	if (!given) {
		kube_cannot_model(
			job, kube_missing(source->claim ? "ResourceClaim" : "ResourceClaimTemplate",
		                          kube_qualify(pod->meta.namespace,
		                                       source->claim ? source->claim
		                                                     : source->template)));
		return;
	}
	if (!given->meta.live ||
	    (!made && !pod->node && !(pod->meta.live && pod->made_claims.count)))
		kube_count_device_claim(kube, job,
		                        made ? made->meta.self.id
		                             : cl_internf("%s-%s", cl_name(pod->meta.self.id),
		                                          cl_name(source->name)),
		                        &given->claim, !made);
	if (given->is_private && given->meta.recalled)
		cl_import_lose(kube->import, pod->meta.origin,
		               "a pod shares a ResourceClaim with one that is a record already; "
		               "give the dump itself");
	if (made && made->is_going)
		kube_refuse(kube, job, KUBE_WAIT,
		            cl_internf("ResourceClaim %s is being deleted",
		                       cl_name(made->meta.self.id)));
	if (!pod->node && is_idle(kube, given))
		kube_confine(job, CL_BY_CLAIM, given->nodes);
	else
		add_claim(kube, job, source, given);
}

/* With classes and no slices there may truly be no devices, but not if a claim has some. */
static bool
lacks_slices(const struct kube *kube)
{
	const struct cl_model *model = cl_import_model(kube->import);

	if (model->device_pools.count || CL_ANY(node, model->nodes, node->pools.count) ||
	    CL_ANY(offer, model->offers, offer->node.pools.count))
		return false;
	return !lists_classes(kube) || kube->devices.are_allocated;
}

/* The scheduler then makes a claim for it on any node that lacks the resource. */
static void
check_extended_resources(struct kube *kube, const struct kube_job *job)
{
	KUBE_EACH (const struct kube_device_class, class, kube, KUBE_DEVICE_CLASSES)
		if (class->extended_resource &&
		    cl_amount_or(kube_requests(&job->spec),
		                 cl_resource_find(cl_name(class->extended_resource)), 0))
			cl_import_lose(
				kube->import, job->pod->meta.origin,
				"a pod requests an extended resource that a DeviceClass provides");
}

void
kube_claim_devices(struct kube *kube, struct kube_job *job)
{
	if (job->pod->state >= CL_COMPLETED)
		return;
	check_extended_resources(kube, job);
	CL_EACH (source, job->spec.device_claims)
		follow(kube, job, source);
	if (job->device_claims.count && lacks_slices(kube)) {
		kube_cannot_model(job, cl_intern(NO_SLICES));
		job->device_claims.count = job->grants.count = 0;
	}
	if (job->device_claims.count && kube->devices.unknown_user)
		kube_cannot_model(
			job,
			cl_internf("the devices of pod %s, whose ResourceClaim is not in the input",
		                   cl_name(kube->devices.unknown_user)));
}

/* The label had another prefix in version 1.33. Applying a Namespace keeps its other labels. */
static bool
allows_admin_access(const struct kube_meta *space)
{
	return kube_sym_is(kube_label(space->labels, "resource.kubernetes.io/admin-access"),
	                   "true") ||
	       kube_sym_is(kube_label(space->labels, "resource.k8s.io/admin-access"), "true") ||
	       (space->before && allows_admin_access(space->before));
}

/* Why the API server would refuse the manifest, or NULL. */
static const char *
refusal_of(const struct kube *kube, const struct kube_device_claim *given)
{
	const struct kube_device_claim *before =
		(const struct kube_device_claim *)given->meta.before;
	const struct kube_meta *space =
		kube_find(kube, KUBE_NAMESPACES, "Namespace", given->meta.namespace);

	if (before && before->meta.live)
		return before->claim.requests.at != given->claim.requests.at ||
		                       before->claim.match.at != given->claim.match.at
		               ? "its spec cannot change"
		               : NULL;
	if (CL_ANY(request, given->claim.requests, request->admin) && space && space->origin.file &&
	    !allows_admin_access(space))
		return "adminAccess needs the namespace label resource.kubernetes.io/admin-access";
	return NULL;
}

int
kube_emit_refused_claims(struct kube *kube, struct cl_error *err)
{
	CL_EACH (each, kube->given) {
		const struct kube_meta *meta = *each;
		const char *refusal =
			meta->table == KUBE_DEVICE_CLAIMS && !meta->live && !meta->recalled
				? refusal_of(kube, (const struct kube_device_claim *)meta)
				: NULL;

		if (refusal &&
		    kube_emit_refused_object(kube, meta, meta->self.kind,
		                             cl_internf("%s %s: %s", cl_name(meta->self.kind),
		                                        cl_name(meta->self.id), refusal),
		                             err) < 0)
			return -1;
	}
	return 0;
}
