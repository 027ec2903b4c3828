#include "stream/read.h"

enum { SHOWN_LINKS = 8 };

/* A node that only placements name is kept as a removed one, so that they can be written back. */
static cl_id
find_host(struct cl_decoder *decoder, const struct cl_reference *reference)
{
	struct cl_model *model = decoder->model;
	cl_id id = cl_model_find(model, CL_KIND_NODE, reference->name);

	if (id == CL_NONE) {
		struct cl_node absent = cl_node_default(reference->name);

		absent.removed = true;
		id = cl_model_add_node(model, &absent);
	}
	if (model->nodes.at[id].removed && reference->to == CL_TO_HOST) {
		cl_decode_warn(decoder, "placement: there is no node named \"%s\"",
		               cl_name(reference->name));
		cl_unmodelled_add(&decoder->doubts,
		                  cl_intern("a job is on a node that is not in the input"));
	}
	return id;
}

void
cl_index_hosts(const struct cl_reader *reader, struct cl_map *hosts)
{
	CL_EACH (reference, reader->decoder.references)
		if (reference->to == CL_TO_HOST || reference->to == CL_TO_PAST_HOST)
			*cl_map_put(hosts, (uintptr_t)reference->slot) = reference->name;
}

cl_sym
cl_host_name(const struct cl_reader *reader, const struct cl_map *hosts,
             const struct cl_placement_entry *entry)
{
	const uint64_t *name = cl_map_get(hosts, (uintptr_t)&entry->node);

	return name ? (cl_sym)*name : reader->decoder.model->nodes.at[entry->node].name;
}

static cl_id
find_job(struct cl_decoder *decoder, const struct cl_reference *reference)
{
	cl_id id = cl_model_find(decoder->model, CL_KIND_JOB, reference->name);

	if (id == CL_NONE && reference->to == CL_TO_DEPENDENCY)
		cl_decode_warn(decoder,
		               "after: there is no job named \"%s\", so it is taken as done",
		               cl_name(reference->name));
	else if (id == CL_NONE)
		cl_decode_warn(decoder,
		               "plan.victims: there is no job named \"%s\", so it is taken as gone",
		               cl_name(reference->name));
	return id;
}

static size_t
count_mig_models(const struct cl_model *model)
{
	return model->mig_models.count + cl_mig_built_in().count;
}

/* Those of records, then the built-in ones. */
static const struct cl_mig_model *
mig_model_at(const struct cl_model *model, size_t index)
{
	size_t own = model->mig_models.count;

	return index < own ? model->mig_models.at[index] : &cl_mig_built_in().at[index - own];
}

static int
find_mig_model(struct cl_decoder *decoder, const struct cl_reference *reference)
{
	const struct cl_mig_model **slot = reference->slot;
	struct cl_text known = { 0 };

	*slot = cl_model_mig(decoder->model, reference->name);
	if (*slot)
		return 0;
	for (size_t i = 0; i < count_mig_models(decoder->model); i++)
		cl_text_printf(&known, "%s%s", i ? ", " : "",
		               cl_name(mig_model_at(decoder->model, i)->name));
	cl_decode_fail(decoder,
	               "devices.mig: unknown model \"%.100s\"; describe it in a record of kind "
	               "mig_model, or use one of %s",
	               cl_name(reference->name), known.at);
	cl_text_free(&known);
	return -1;
}

static int
find_mig_profile(struct cl_decoder *decoder, cl_sym name)
{
	struct cl_text known = { 0 };
	struct cl_map listed = { 0 };

	for (size_t i = 0; i < count_mig_models(decoder->model); i++)
		if (cl_mig_profile(mig_model_at(decoder->model, i), name))
			return 0;
	for (size_t i = 0; i < count_mig_models(decoder->model); i++)
		CL_EACH (profile, mig_model_at(decoder->model, i)->profiles)
			if ((*cl_map_put(&listed, profile->name))++ == 0)
				cl_text_printf(&known, "%s%s", known.count ? ", " : "",
				               cl_name(profile->name));
	cl_decode_fail(decoder,
	               "device.profile: no MIG model has \"%.100s\"; the known profiles are %s",
	               cl_name(name), known.at);
	cl_text_free(&known);
	cl_map_free(&listed);
	return -1;
}

static int
settle(struct cl_decoder *decoder, const struct cl_reference *reference)
{
	switch (reference->to) {
	case CL_TO_HOST:
	case CL_TO_PAST_HOST:
		*(cl_id *)reference->slot = find_host(decoder, reference);
		return 0;
	case CL_TO_DEPENDENCY:
	case CL_TO_VICTIM:
		*(cl_id *)reference->slot = find_job(decoder, reference);
		return 0;
	case CL_TO_MIG_MODEL:
		return find_mig_model(decoder, reference);
	case CL_TO_MIG_PROFILE:
		return find_mig_profile(decoder, reference->name);
	case CL_TO_PARENT:
		break;
	}
	return 0;
}

void
cl_drop_unknown_victims(const struct cl_job *job)
{
	struct cl_plan *plan = (struct cl_plan *)job->extra->plan;
	size_t count = 0;

	if (!plan)
		return;
	CL_EACH (victim, plan->victims)
		if (*victim != CL_NONE)
			((cl_id *)plan->victims.at)[count++] = *victim;
	plan->victims.count = count;
}

/* A depth-first search over jobs and their dependencies, or over tenants and their parents. */
struct search {
	struct cl_decoder *decoder;
	enum cl_kind kind;
	enum { UNSEEN, ON_PATH, CLEARED } * marks;
	CL_VEC(struct step {
		cl_id id;
		size_t links_followed;
	}) path;
};

static size_t
count_links(const struct search *search, cl_id id)
{
	return search->kind == CL_KIND_JOB ? search->decoder->model->jobs.at[id].extra->after.count
	                                   : 1;
}

static const cl_id *
link_at(const struct search *search, cl_id id, size_t index)
{
	const struct cl_model *model = search->decoder->model;

	return search->kind == CL_KIND_JOB ? &model->jobs.at[id].extra->after.at[index].job
	                                   : &model->tenants.at[id].parent;
}

static cl_sym
name_of(const struct search *search, cl_id id)
{
	return *(const cl_sym *)cl_model_record(search->decoder->model, search->kind, id);
}

/* The link leads from the end of the path back into it. */
static int
refuse_cycle(const struct search *search, const cl_id *link)
{
	struct cl_decoder *decoder = search->decoder;
	cl_sym last = name_of(search, search->path.at[search->path.count - 1].id);
	struct cl_text names = { 0 };
	size_t first = 0;

	while (search->path.at[first].id != *link)
		first++;
	for (size_t i = first; i < search->path.count - 1; i++)
		if (i - first <= SHOWN_LINKS)
			cl_text_printf(&names, "%.80s -> ",
			               i - first < SHOWN_LINKS
			                       ? cl_name(name_of(search, search->path.at[i].id))
			                       : "...");
	cl_decode_fail(decoder, "%s: a cycle: %.80s -> %s%.80s",
	               search->kind == CL_KIND_JOB ? "after" : "parent", cl_name(last),
	               cl_text_string(&names), cl_name(last));
	cl_text_free(&names);
	CL_EACH (reference, decoder->references)
		if (search->kind == CL_KIND_JOB
		            ? reference->slot == link
		            : reference->to == CL_TO_PARENT && reference->name == last)
			return cl_error_at(decoder->err, reference->origin);
	return -1;
}

static int
search_from(struct search *search, cl_id root)
{
	search->marks[root] = ON_PATH;
	CL_PUSH(search->path, (struct step){ root, 0 });
	while (search->path.count) {
		struct step *step = &search->path.at[search->path.count - 1];

		if (step->links_followed == count_links(search, step->id)) {
			search->marks[step->id] = CLEARED;
			search->path.count--;
			continue;
		}

		const cl_id *link = link_at(search, step->id, step->links_followed++);

		if (*link == CL_NONE || search->marks[*link] == CLEARED)
			continue;
		if (search->marks[*link] == ON_PATH)
			return refuse_cycle(search, link);
		search->marks[*link] = ON_PATH;
		CL_PUSH(search->path, (struct step){ *link, 0 });
	}
	return 0;
}

static int
refuse_cycles(struct cl_decoder *decoder, enum cl_kind kind)
{
	size_t count = cl_model_count(decoder->model, kind);
	struct search search = {
		decoder, kind, cl_calloc(count + 1, sizeof(*search.marks)), { 0 }
	};
	int status = 0;

	for (cl_id id = 0; id < count && status == 0; id++)
		if (search.marks[id] == UNSEEN)
			status = search_from(&search, id);
	free(search.marks);
	CL_VEC_FREE(search.path);
	return status;
}

int
cl_resolve(struct cl_decoder *decoder)
{
	unsigned used = 0;

	CL_EACH (reference, decoder->references) {
		decoder->origin = reference->origin;
		used |= 1U << reference->to;
		if (settle(decoder, reference) < 0)
			return cl_error_at(decoder->err, reference->origin);
	}
	if (used & 1U << CL_TO_VICTIM)
		CL_EACH (job, decoder->model->jobs)
			cl_drop_unknown_victims(job);
	if (used & 1U << CL_TO_DEPENDENCY && refuse_cycles(decoder, CL_KIND_JOB) < 0)
		return -1;
	return used & 1U << CL_TO_PARENT ? refuse_cycles(decoder, CL_KIND_TENANT) : 0;
}
