#include "why/site.h"

#include "ledger/accounts.h"
#include "ledger/domain_counts.h"

static void
count_job(struct cl_family *family, const struct cl_job *job)
{
	bool stays = job->state == CL_RUNNING;

	family->placed += stays;
	family->waiting += job->state <= CL_ASSIGNED;
	family->has_finished |= job->state == CL_COMPLETED;
	if (stays)
		family->last_ordinal = CL_MAX(family->last_ordinal, job->extra->ordinal);
}

void
cl_site_open(struct cl_site *site, struct cl_stream *stream)
{
	const struct cl_model *model = cl_stream_model(stream);
	struct cl_map places = { 0 };

	*site = (struct cl_site){ .terms = cl_terms_of(model) };
	cl_kube_objects_open(&site->objects, stream);
	CL_PUSH(site->families, (struct cl_family){ 0 });
	CL_EACH (job, model->jobs) {
		cl_sym name = cl_family_of(job);
		uint64_t *place = cl_map_put(&places, name);

		if (name && !*place) {
			*place = site->families.count;
			CL_PUSH(site->families,
			        (struct cl_family){ .name = name, .last_ordinal = CL_UNSET });
		}
		if (name)
			count_job(&site->families.at[*place], job);
		CL_PUSH(site->family_of, (cl_id)*place);
	}
	cl_map_free(&places);
}

void
cl_site_close(struct cl_site *site)
{
	cl_kube_objects_close(&site->objects);
	CL_VEC_FREE(site->families);
	CL_VEC_FREE(site->family_of);
}

const struct cl_family *
cl_family_at(const struct cl_site *site, cl_id job)
{
	return &site->families.at[job < site->family_of.count ? site->family_of.at[job] : 0];
}

const char *
cl_task_noun(const struct cl_site *site, const struct cl_job *job)
{
	if (job->constraints->kube)
		return "pod";
	return site->terms.system == CL_SLURM && job->constraints->max_per_node ? "node" : "task";
}

cl_sym
cl_next_part(const char **text)
{
	size_t size = strcspn(*text, "/");
	cl_sym part = size ? cl_intern_bytes(*text, size) : 0;

	*text += size + ((*text)[size] == '/');
	return part;
}

struct cl_kube_name
cl_workload_of(const struct cl_job *job)
{
	cl_sym family = cl_family_of(job);
	const char *rest = cl_name(family ? family : job->name);
	struct cl_kube_name name = { .namespace = cl_next_part(&rest) };

	name.kind = family ? cl_next_part(&rest) : cl_intern("Pod");
	name.name = cl_intern(rest);
	name.object = cl_internf("%s/%s/%s", cl_name(name.kind), cl_name(name.namespace), rest);
	return name;
}

const struct cl_controller *
cl_controller_of(const struct cl_model *model, const struct cl_job *job)
{
	cl_id id = cl_model_find(model, CL_KIND_CONTROLLER, job->lifecycle->controller);

	return id == CL_NONE ? NULL : &model->controllers.at[id];
}

cl_sym
cl_kube_limit_of(const struct cl_limit *limit)
{
	static const char volcano[] = "capability of Queue ";
	const char *rest = cl_name(limit->name);

	if (cl_starts_with(rest, volcano))
		return cl_internf("Queue/%s", rest + strlen(volcano));

	cl_sym namespace = cl_next_part(&rest), name = cl_next_part(&rest);

	if (strchr(cl_name(limit->name), ' ') ||
	    (*rest ? strcmp(rest, "running") != 0 : !limit->max_requested.count))
		return 0;
	return cl_internf("ResourceQuota/%s/%s", cl_name(namespace), cl_name(name));
}

cl_sum
cl_requested_under(const struct cl_model *model, const struct cl_limit *limit, size_t resource,
                   cl_time before)
{
	return CL_SUM(cl_sum, job, model->jobs,
	              !job->removed && !cl_is_finished(job) && job->submit < before &&
	                              cl_selects_running(limit->match, job)
	                      ? cl_least_charge(job, resource, job->tasks)
	                      : 0);
}
