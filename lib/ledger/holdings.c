#include "ledger/holdings.h"

#include "ledger/private.h"

static void
count_holder(struct cl_holdings *holdings, uint64_t key, cl_id alloc, int sign)
{
	uint64_t *place = cl_map_put(&holdings->places, key);

	if (!*place)
		*place = holdings->holders.count + 1;
	CL_EXTEND(holdings->holders, *place);
	cl_id_vec *holders = &holdings->holders.at[*place - 1];

	if (sign < 0)
		CL_KEEP_IF(each, *holders, *each != alloc);
	else if (!holders->count || holders->at[holders->count - 1] != alloc)
		CL_PUSH(*holders, alloc);
}

void
cl_holdings_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	cl_id id = cl_alloc_id(ledger, alloc);

	CL_EACH (grant, *alloc->grants) {
		if (cl_is_of_shared_claim(request, grant))
			count_holder(ledger->holdings, cl_claim_key(grant->claim), id, sign);
		if (grant->volume)
			count_holder(ledger->holdings, cl_volume_key(grant->volume), id, sign);
		else if (cl_model_find(ledger->model, CL_KIND_DEVICE_POOL, grant->pool) != CL_NONE)
			count_holder(ledger->holdings, cl_pair(grant->pool, grant->device), id,
			             sign);
	}
}

cl_ids
cl_holders_of(const cl_ledger *ledger, uint64_t key)
{
	const uint64_t *place = cl_map_get(&ledger->holdings->places, key);

	return place ? CL_IDS(ledger->holdings->holders.at[*place - 1]) : (cl_ids){ 0 };
}

static int
by_size(const void *a, const void *b, void *model)
{
	const struct cl_volume *volumes = ((const struct cl_model *)model)->volumes.at;

	return CL_COMPARE(volumes[*(const cl_id *)a].size, volumes[*(const cl_id *)b].size);
}

const struct cl_reach *
cl_reach_of(cl_ledger *ledger, cl_id node)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(ledger, node));
	struct cl_model *model = ledger->model;

	CL_EXTEND(ledger->holdings->reach, (size_t)node + 1);
	struct cl_reach *reach = &ledger->holdings->reach.at[node];

	if (CL_CACHING && reach->name == subject.name && reach->labels.at == subject.labels.at)
		return reach;
	reach->name = subject.name;
	reach->labels = subject.labels;
	reach->pools.count = reach->volumes.count = 0;
	for (cl_id id = 0; id < model->device_pools.count; id++)
		if (cl_reaches(model->device_pools.at[id].nodes, &subject))
			CL_PUSH(reach->pools, id);
	for (cl_id id = 0; id < model->volumes.count; id++)
		if (cl_reaches(model->volumes.at[id].nodes, &subject))
			CL_PUSH(reach->volumes, id);
	cl_sort(reach->volumes.at, reach->volumes.count, sizeof(cl_id), by_size, model);
	return reach;
}

const uint64_t *
cl_selected_devices(cl_ledger *ledger, const struct cl_claim_request *request,
                    const struct cl_device_pool *pool)
{
	const uint64_t question[] = { (uintptr_t)request->class_select.at,
		                      (uintptr_t)request->select.at, (uintptr_t)pool->devices.at,
		                      cl_pair(request->resource, pool->driver) };
	uint64_t *known = cl_map_put(&ledger->holdings->selected,
	                             (uintptr_t)cl_share(question, sizeof(question)));
	uint64_t *bits;

	memcpy(&bits, known, sizeof(bits));
	if (CL_CACHING && bits)
		return bits;
	if (!bits)
		bits = cl_arena_alloc(&ledger->holdings->arena,
		                      (cl_words(pool->devices.count) + 1) * sizeof(*bits));
	for (size_t i = 0; i < pool->devices.count; i++)
		(cl_request_selects(request, pool->driver, &pool->devices.at[i])
		         ? cl_bit_set
		         : cl_bit_clear)(bits, i);
	memcpy(known, &bits, sizeof(bits));
	return bits;
}

bool
cl_may_grant(const struct cl_claimant *claimant, const struct cl_claim_grant *grant)
{
	return !claimant->only ||
	       CL_ANY(each, *claimant->only, !memcmp(each, grant, sizeof(*grant)));
}

cl_sym
cl_binding_of(const cl_ledger *ledger, uint64_t key)
{
	const uint64_t *other = cl_map_get(&ledger->holdings->bound, key);

	return other ? (cl_sym)*other : 0;
}

static void
bind(cl_ledger *ledger, const struct cl_request *request, const cl_grants *grants)
{
	if (!grants)
		return;
	CL_EACH (grant, *grants) {
		if (grant->device || !cl_is_of_shared_claim(request, grant) ||
		    cl_binding_of(ledger, cl_claim_key(grant->claim)))
			continue;
		*cl_map_put(&ledger->holdings->bound, cl_claim_key(grant->claim)) =
			grant->volume ? grant->volume : CL_NONE;
		if (grant->volume)
			*cl_map_put(&ledger->holdings->bound, cl_volume_key(grant->volume)) =
				grant->claim;
		cl_log(ledger, (struct cl_undo){ grant->claim, CL_UNDO_BINDING, 0 }, NULL, 0);
	}
}

static void
bind_placement(cl_ledger *ledger, const struct cl_request *request,
               const struct cl_placement *placement)
{
	if (placement)
		CL_EACH (entry, *placement)
			bind(ledger, request, entry->grants);
}

void
cl_bind_volumes(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!job->request->volumes.count)
		return;
	CL_EACH (eviction, job->extra->evictions)
		bind_placement(ledger, job->request, eviction->placement);
	if (cl_is_finished(job))
		bind_placement(ledger, job->request, job->placement);
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!alloc->planned && job->state >= CL_RUNNING)
			bind(ledger, job->request, alloc->grants);
}

void
cl_unbind_volume(cl_ledger *ledger, cl_sym claim)
{
	cl_sym volume = cl_binding_of(ledger, cl_claim_key(claim));

	*cl_map_put(&ledger->holdings->bound, cl_claim_key(claim)) = 0;
	*cl_map_put(&ledger->holdings->bound, cl_volume_key(volume)) = 0;
}

void
cl_holdings_close(cl_ledger *ledger)
{
	struct cl_holdings *holdings = ledger->holdings;

	CL_EACH (holders, holdings->holders)
		free(holders->at);
	CL_EACH (reach, holdings->reach)
		CL_FREE_ALL(reach->pools.at, reach->volumes.at);
	CL_EACH (answers, holdings->answers)
		free(answers->at);
	cl_map_free(&holdings->askers);
	cl_map_free(&holdings->places);
	cl_map_free(&holdings->bound);
	cl_map_free(&holdings->selected);
	cl_arena_free(&holdings->arena);
	CL_FREE_ALL(holdings->holders.at, holdings->reach.at, holdings->answers.at, holdings);
}
