#include "ledger/flavors.h"

#include "ledger/charges.h"

/* For the pod sets of one workload together. */
enum { MOST_FLAVORINGS = 256 };

typedef CL_VEC(struct cl_flavor) flavor_vec;

int32_t
cl_next_group(const struct cl_tenant *tenant, int32_t group)
{
	int32_t next = -1;

	CL_EACH (flavor, tenant->flavors)
		if (flavor->group > group && (next < 0 || flavor->group < next))
			next = flavor->group;
	return next;
}

bool
cl_quota_sees(const struct cl_request *request, size_t resource)
{
	struct cl_demand demand = cl_quota_demand_of(request, resource);

	return demand.per_task || demand.per_node || demand.once ||
	       !cl_amount_or(request->requests, resource, CL_UNSET);
}

bool
cl_needs_group(const struct cl_request *request, const struct cl_flavor *flavor)
{
	return !flavor->group ||
	       CL_ANY(each, flavor->quota.quota.listed, cl_quota_sees(request, each->resource));
}

bool
cl_is_unlisted(const struct cl_tenant *tenant, const struct cl_request *request, size_t resource)
{
	return tenant->listed_only && cl_quota_demand_of(request, resource).per_task &&
	       !cl_tenant_lists(tenant, resource);
}

static const struct cl_amount *
find_unlisted(const struct cl_tenant *tenant, const struct cl_request *request)
{
	const struct cl_amount *found =
		CL_FIND(each, request->requests, cl_is_unlisted(tenant, request, each->resource));

	return found ? found
	             : CL_FIND(each, request->counted,
	                       cl_is_unlisted(tenant, request, each->resource));
}

bool
cl_asks_topology(const struct cl_job *job)
{
	const struct cl_pod_set *set = &job->lifecycle->pod_set;

	return set->name && (job->constraints->within || job->constraints->prefer_within ||
	                     set->unconstrained || set->slices.count);
}

static enum cl_misfit
topology_misfit(const struct cl_tenant *tenant, const struct cl_flavor *flavor,
                const struct cl_job *job)
{
	const struct cl_constraints *constraints = job->constraints;
	cl_sym level = constraints->within ? constraints->within : constraints->prefer_within;

	if (!job->lifecycle->pod_set.name)
		return CL_SUITS;
	if (!cl_asks_topology(job))
		return flavor->levels.count && !CL_ALL(each, tenant->flavors, each->levels.count)
		               ? CL_ONLY_TOPOLOGY
		               : CL_SUITS;
	if (!flavor->levels.count)
		return CL_ANY(each, flavor->quota.quota.listed,
		              each->resource != CL_PODS &&
		                      cl_quota_sees(job->request, each->resource))
		               ? CL_NO_TOPOLOGY
		               : CL_SUITS;
	if ((level && !cl_syms_have(flavor->levels, level)) ||
	    CL_ANY(slice, job->lifecycle->pod_set.slices,
	           !cl_syms_have(flavor->levels, slice->within)))
		return CL_NO_LEVEL;
	return CL_SUITS;
}

const struct cl_taint *
cl_flavor_taint(const struct cl_flavor *flavor, const struct cl_job *job)
{
	return CL_FIND(taint, flavor->taints,
	               taint->effect != CL_PREFER_NO_SCHEDULE &&
	                       !cl_tolerates(job->constraints->tolerate, taint) &&
	                       !cl_tolerates(flavor->tolerate, taint));
}

/* Whether the flavor gives its nodes a label that the requirement refuses. */
static bool
contradicts(const struct cl_flavor *flavor, const struct cl_requirement *requirement)
{
	CL_EACH (own, flavor->nodes->all) {
		if (own->key != requirement->key || own->op != CL_IN || own->values.count != 1 ||
		    cl_is_pseudo_label(own->key))
			continue;
		struct cl_label label = { own->key, own->values.at[0] };

		return !cl_requirement_holds(requirement,
		                             &(struct cl_subject){ .labels = { &label, 1 } });
	}
	return false;
}

/* A queue does not see where a pod's volumes are. */
static bool
is_selected(const struct cl_flavor *flavor, const struct cl_constraints *constraints)
{
	cl_syms unseen = constraints->kube ? constraints->kube->volume_labels : (cl_syms){ 0 };

	CL_EACH (selector, constraints->require)
		if (!*selector || !flavor->nodes ||
		    CL_ALL(each, (*selector)->all,
		           cl_syms_have(unseen, each->key) || !contradicts(flavor, each)))
			return true;
	return !constraints->require.count;
}

enum cl_misfit
cl_flavor_misfit(const struct cl_tenant *tenant, const struct cl_flavor *flavor,
                 const struct cl_job *job)
{
	enum cl_misfit misfit = topology_misfit(tenant, flavor, job);

	if (misfit)
		return misfit;
	if (cl_flavor_taint(flavor, job))
		return CL_TAINTED;
	return is_selected(flavor, job->constraints) ? CL_SUITS : CL_UNSELECTED;
}

/* Members are set one by one in zeroed room, since the list will be shared. */
static void
push_joined(flavor_vec *all, const struct cl_flavor *first, const struct cl_flavor *second)
{
	CL_EXTEND(*all, all->count + 1);
	struct cl_flavor *joined = &all->at[all->count - 1];

	joined->name = cl_flavors_joined(first->name, second->name);
	joined->nodes = first->nodes && second->nodes
	                        ? cl_selector_both(first->nodes, second->nodes)
	                : first->nodes ? first->nodes
	                               : second->nodes;
	joined->tolerate = cl_tolerations_joined(first->tolerate, second->tolerate);
}

/* Returns false if the job needs a flavor of the group, and none suits it. */
static bool
join_group(flavor_vec *all, const struct cl_tenant *tenant, int32_t group, const struct cl_job *job)
{
	flavor_vec longer = { 0 };

	if (!cl_needs_group(job->request, CL_FIND(each, tenant->flavors, each->group == group)))
		return true;
	CL_EACH (before, *all)
		CL_EACH (flavor, tenant->flavors)
			if (flavor->group == group && !cl_flavor_misfit(tenant, flavor, job))
				push_joined(&longer, before, flavor);
	free(all->at);
	*all = longer;
	return all->count;
}

static void
join_given(flavor_vec *all, const struct cl_tenant *tenant, cl_sym given)
{
	CL_EACH (flavor, tenant->flavors) {
		if (!cl_is_among_flavors(flavor->name, given))
			continue;
		struct cl_flavor before = all->at[0];

		all->count = 0;
		push_joined(all, &before, flavor);
	}
	if (all->at[0].name)
		all->at[0].name = given;
}

static struct cl_suitable
work_out(const struct cl_tenant *tenant, const struct cl_job *job, cl_sym given)
{
	struct cl_suitable suitable = { .tolerate = job->constraints->tolerate,
		                        .lacks = find_unlisted(tenant, job->request) };
	flavor_vec all = { 0 };

	CL_EXTEND(all, 1);
	if (given)
		join_given(&all, tenant, given);
	else
		for (int32_t group = -1; (group = cl_next_group(tenant, group)) >= 0;)
			suitable.lacks |= !join_group(&all, tenant, group, job);
	if (all.count && all.at[0].name)
		suitable.flavors = (cl_flavors)CL_SHARED(all);
	CL_EACH (flavor, all)
		suitable.tolerate = cl_tolerations_joined(suitable.tolerate, flavor->tolerate);
	free(all.at);
	return suitable;
}

static struct cl_suitable
suitable_for(cl_ledger *ledger, cl_id id, cl_sym given)
{
	struct cl_accounts *accounts = cl_current_accounts(ledger);
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_pod_set *set = &job->lifecycle->pod_set;
	cl_id tenant_id = accounts->flavored ? cl_tenant_of(ledger, id) : CL_NONE;
	struct cl_suitable plain = { .tolerate = job->constraints->tolerate };

	if (tenant_id >= accounts->tenants.count)
		return plain;
	const struct cl_tenant *tenant = cl_tenant_at(ledger, tenant_id);

	if (!accounts->tenants.at[tenant_id].is_selective) {
		plain.flavors = (cl_flavors){ tenant->flavors.at, tenant->flavors.count };
		if (given) {
			plain.flavors.at = CL_FIND(each, tenant->flavors, each->name == given);
			plain.flavors.count = plain.flavors.at != NULL;
		}
		return plain;
	}
	const uint64_t parts[] = { cl_pair(tenant_id, given),
		                   cl_pair(job->request->id, job->constraints->id),
		                   cl_pair(set->name != 0, (uint32_t)set->unconstrained),
		                   (uintptr_t)set->slices.at };
	uint64_t *place =
		cl_map_put(&accounts->suitable_index, (uintptr_t)cl_share(parts, sizeof(parts)));

	if (!CL_CACHING)
		return work_out(tenant, job, given);
	if (!*place) {
		CL_PUSH(accounts->suitable, work_out(tenant, job, given));
		*place = accounts->suitable.count;
	}
	return accounts->suitable.at[*place - 1];
}

cl_flavors
cl_flavors_of(cl_ledger *ledger, cl_id job)
{
	return suitable_for(ledger, job, 0).flavors;
}

cl_flavors
cl_possible_flavors(cl_ledger *ledger, cl_id job)
{
	return suitable_for(ledger, job, cl_job_at(ledger, job)->flavor).flavors;
}

cl_taints
cl_tolerations_of(cl_ledger *ledger, cl_id job)
{
	return suitable_for(ledger, job, cl_job_at(ledger, job)->flavor).tolerate;
}

bool
cl_lacks_flavor(cl_ledger *ledger, cl_id job)
{
	return suitable_for(ledger, job, 0).lacks;
}

void
cl_text_lack_of_flavor(struct cl_text *text, cl_ledger *ledger, cl_id id)
{
	static const char *const misfits[] = {
		[CL_NO_TOPOLOGY] = "has no topology",
		[CL_NO_LEVEL] = "lacks a level that it asks for",
		[CL_ONLY_TOPOLOGY] = "is only for jobs that ask for a topology",
		[CL_TAINTED] = "has a taint that it does not tolerate",
		[CL_UNSELECTED] = "has a label that it rules out",
	};
	const struct cl_tenant *tenant = cl_tenant_at(ledger, cl_tenant_of(ledger, id));
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_amount *unlisted = find_unlisted(tenant, job->request);
	const char *before = ": ";

	if (unlisted) {
		cl_text_printf(text, "needs %s, of which tenant %s has no quota",
		               cl_resource_name(unlisted->resource), cl_name(tenant->name));
		return;
	}
	cl_text_printf(text, "no flavor of tenant %s suits it", cl_name(tenant->name));
	CL_EACH (flavor, tenant->flavors) {
		if (!cl_needs_group(job->request, flavor) ||
		    CL_ANY(peer, tenant->flavors,
		           peer->group == flavor->group && !cl_flavor_misfit(tenant, peer, job)))
			continue;
		cl_text_printf(text, "%s%s %s", before, cl_name(flavor->name),
		               misfits[cl_flavor_misfit(tenant, flavor, job)]);
		before = ", and ";
	}
}

static bool
has_choice(const cl_ledger *ledger, cl_id lead, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return cl_is_waiting(job) && !(job->state == CL_ADMITTED && job->flavor) &&
	       job->owner->tenant == cl_job_at(ledger, lead)->owner->tenant;
}

/* The last set changes its flavor first. */
void
cl_count_flavorings(struct cl_flavorings *flavorings, cl_ledger *ledger, cl_id lead)
{
	flavorings->lead = lead;
	flavorings->count = 1;
	flavorings->is_partial = false;
	if (!cl_has_flavors(ledger))
		return;
	const struct cl_gang *gang = cl_gang_of(ledger->model, cl_job_at(ledger, lead));
	cl_ids members = gang ? CL_IDS(gang->members) : (cl_ids){ &lead, 1 };
	size_t choices[CL_MAX_POD_SETS] = { 0 };

	CL_EACH (member, members) {
		size_t *most = &choices[cl_job_at(ledger, *member)->lifecycle->pod_set.index];
		size_t own = has_choice(ledger, lead, *member)
		                     ? cl_flavors_of(ledger, *member).count
		                     : 0;

		*most = CL_MAX(*most, own);
	}
	for (size_t i = CL_MAX_POD_SETS; i--;) {
		size_t all = flavorings->count * CL_MAX(choices[i], 1);
		size_t most = CL_MAX(MOST_FLAVORINGS, CL_MAX(choices[i], flavorings->count));

		flavorings->strides[i] = (uint32_t)flavorings->count;
		flavorings->is_partial |= all > most;
		flavorings->count = CL_MIN(all, most);
	}
}

cl_sym
cl_flavoring(const struct cl_flavorings *flavorings, cl_ledger *ledger, cl_id member, size_t n)
{
	const struct cl_job *job = cl_job_at(ledger, member);
	cl_flavors flavors = cl_flavors_of(ledger, member);

	if (!flavors.count || (job->state == CL_ADMITTED && job->flavor))
		return job->flavor;
	if (!has_choice(ledger, flavorings->lead, member))
		return flavors.at[0].name;
	return flavors.at[n / flavorings->strides[job->lifecycle->pod_set.index] % flavors.count]
	        .name;
}
