/* Slurm's dependency lists, as a job's "after". */
#include "import/slurm/jobs.h"

struct links {
	struct slurm_ids *ids;
	CL_VEC(struct cl_dependency) after;
	enum slurm_wait wait;
};

static void
add_id(struct slurm_ids *ids, cl_sym id, cl_sym name)
{
	uint64_t *index = cl_map_put(&ids->lists, id);

	if (!*index) {
		CL_EXTEND(ids->names, ids->names.count + 1);
		*index = ids->names.count;
	}
	slurm_names *names = &ids->names.at[*index - 1];

	if (names->count == 0 || names->at[names->count - 1] != name)
		CL_PUSH(*names, name);
}

void
slurm_ids_add(struct slurm_ids *ids, cl_sym name, const char *number)
{
	const char *text = cl_name(name);

	add_id(ids, name, name);
	add_id(ids, cl_intern_bytes(text, strcspn(text, "_+")), name);
	if (number)
		add_id(ids, cl_intern(number), name);
}

void
slurm_ids_note(struct slurm_ids *ids, cl_sym user, cl_sym title, cl_sym name)
{
	*cl_map_put(&ids->latest, cl_pair(user, title)) = name;
}

void
slurm_ids_free(struct slurm_ids *ids)
{
	CL_EACH (names, ids->names)
		free(names->at);
	CL_VEC_FREE(ids->names);
	cl_map_free(&ids->lists);
	cl_map_free(&ids->latest);
}

/* target is "7", "5_2", "5_*" or "7+10", and may end with its status in parentheses. */
static void
link_target(struct links *links, const char *type, const char *target, cl_sym own)
{
	const char *task = strchr(cl_name(own), '_');
	size_t size = strcspn(target, "+(");
	struct cl_text id = { 0 };

	cl_text_add(&id, target, size > 2 && target[size - 1] == '*' ? size - 2 : size);
	if (strcmp(type, "aftercorr") == 0 && task && !strchr(id.at, '_'))
		cl_text_puts(&id, task);

	const uint64_t *index = cl_map_get(&links->ids->lists, cl_intern(cl_text_string(&id)));
	bool any = strcmp(type, "afterok") != 0 && strcmp(type, "aftercorr") != 0;

	if (*target < '0' || *target > '9')
		links->wait = SLURM_BAD_DEPENDENCY;
	else if (!index)
		links->wait = CL_MAX(links->wait, SLURM_WAITS_FOR_UNKNOWN);
	else
		CL_EACH (name, links->ids->names.at[*index - 1])
			if (*name != own)
				CL_PUSH(links->after,
				        (struct cl_dependency){ *name, CL_NONE, any });
	cl_text_free(&id);
}

static void
link_item(struct links *links, const char *item, cl_sym title, struct slurm_request *request,
          cl_sym own)
{
	const char *type = cl_name(cl_intern_bytes(item, strcspn(item, ":(")));
	const char *targets = item + strlen(type);

	if (strcmp(type, "singleton") == 0) {
		const uint64_t *latest =
			cl_map_get(&links->ids->latest, cl_pair(request->user, title));

		if (latest)
			CL_PUSH(links->after,
			        (struct cl_dependency){ (cl_sym)*latest, CL_NONE, true });
		else if (strstr(item, "unfulfilled"))
			links->wait = CL_MAX(links->wait, SLURM_WAITS_FOR_UNKNOWN);
		return;
	}
	if (*item >= '0' && *item <= '9') {
		type = "afterany";
		targets = item;
	} else if (strncmp(type, "after", 5) != 0 || *targets != ':')
		links->wait = SLURM_BAD_DEPENDENCY;
	if (strcmp(type, "afterok") != 0 && strcmp(type, "afterany") != 0 &&
	    strcmp(type, "aftercorr") != 0)
		slurm_unmodelled(request, "Dependency=%s is taken as afterany", item);
	for (cl_sym target; (target = slurm_next_item(&targets, ":"));)
		link_target(links, type, cl_name(target), own);
}

enum slurm_wait
slurm_depend(struct cl_model *model, struct slurm_ids *ids, const char *list, cl_sym title,
             struct slurm_request *request, struct cl_job *job)
{
	struct links links = { .ids = ids };

	if (strchr(list, '?'))
		slurm_unmodelled(request, "Dependency=%s: only the first alternative counts", list);
	SLURM_EACH_ITEM (item, cl_name(cl_intern_bytes(list, strcspn(list, "?"))))
		link_item(&links, item, title, request, job->name);
	if (links.after.count > 0) {
		struct cl_extra *extra = cl_job_extra(model, job);

		extra->after.at = cl_arena_copy(&model->arena, links.after.at,
		                                links.after.count * sizeof(*links.after.at));
		extra->after.count = links.after.count;
	}
	CL_VEC_FREE(links.after);
	return links.wait;
}
