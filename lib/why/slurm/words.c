#include "why/slurm/words.h"

#include "base/clock.h"
#include "import/slurm/keys.h"

bool
cl_say_submission(struct cl_page *page, const struct cl_job *job, cl_time age)
{
	static const char *const labels[][2] = { { "partition", " to partition " },
		                                 { "account", ", under account " },
		                                 { "qos", ", with QoS " } };

	cl_say(page, job->owner->user ? "User %s submitted it" : "It was submitted%s",
	       cl_name(job->owner->user));
	if (age) {
		cl_say(page, " ");
		cl_text_rough_duration(&page->line, age);
		cl_say(page, " ago");
	}
	for (size_t i = 0; i < CL_COUNT(labels); i++)
		if (cl_slurm_job_label(job, labels[i][0]))
			cl_say(page, "%s%s", labels[i][1],
			       cl_name(cl_slurm_job_label(job, labels[i][0])));
	cl_say(page, ".");
	cl_end_line(page, 2);
	return true;
}

cl_sym
cl_features_of(const struct cl_job *job)
{
	struct cl_text all = { 0 };

	CL_EACH (selector, job->constraints->require) {
		const char *before = all.count ? "|" : "";

		for (size_t i = 0; *selector && i < (*selector)->all.count; i++) {
			const char *key = cl_name((*selector)->all.at[i].key);

			if (!cl_starts_with(key, "feature/"))
				continue;
			cl_text_printf(&all, "%s%s", before, key + strlen("feature/"));
			before = "&";
		}
		/* This choice needs no feature. */
		if (*before != '&') {
			cl_text_clear(&all);
			break;
		}
	}
	cl_sym features = cl_intern(cl_text_string(&all));

	cl_text_free(&all);
	return features;
}

/* The importer names one "array/15", or "SCOPE/NAME[/USER[/PARTITION]]/KEY[/RESOURCE[/QOS]]". */
struct cl_setting
cl_setting_of(const struct cl_limit *limit)
{
	struct cl_setting about = { .key = cl_slurm_text(limit->slurm, "limit") };
	const char *rest = cl_name(limit->name);

	if (!about.key || !strcmp(about.key, "Licenses"))
		return about;
	about.scope = cl_next_part(&rest);
	about.name = cl_next_part(&rest);
	for (cl_sym part; (part = cl_next_part(&rest)) && part != cl_intern(about.key);)
		*(about.user ? &about.partition : &about.user) = part;
	about.is_derived = !strcmp(about.key, "GrpTRESMins") ||
	                   (strchr(rest, '/') && cl_resource_find(rest) == CL_NONE);
	return about;
}

bool
cl_tasks_are_gpus(const struct cl_job *job)
{
	return cl_slurm_item(cl_slurm_text(job->extra->slurm, "gpus_per"), "job") &&
	       !cl_amount_or(job->request->requests, CL_CPU, 0) &&
	       CL_ALL(each, job->request->requests,
	              !cl_resource_is_device(each->resource) || each->value == CL_UNIT);
}
