#include "import/slurm/keys.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

const char *
cl_slurm_text(cl_labels labels, const char *key)
{
	cl_sym name = labels.count ? cl_sym_find(key) : 0;
	cl_sym value = name ? cl_label_value(labels, name) : 0;

	return value ? cl_name(value) : NULL;
}

const char *
cl_slurm_setting(const struct cl_model *model, const char *scope, cl_sym name, const char *key)
{
	struct cl_text path = { 0 };

	if (!name || model->cluster.slurm.count == 0)
		return NULL;
	cl_text_printf(&path, "%s/%s/%s", scope, cl_name(name), key);

	const char *value = cl_slurm_text(model->cluster.slurm, path.at);

	cl_text_free(&path);
	return value;
}

double
cl_slurm_number(const char *text, double absent)
{
	/* No Slurm setting comes near this, and every number under it converts to an integer. */
	const double most = 1e12;
	char *end;
	double value = text ? strtod(text, &end) : 0;

	return text && end != text && value >= -most && value <= most ? value : absent;
}

const char *
cl_slurm_item(const char *list, const char *word)
{
	size_t size = list ? strlen(word) : 0;

	for (const char *item = list; item && *item; item += strcspn(item, ",")) {
		item += strspn(item, ", ");
		if (strncasecmp(item, word, size) != 0)
			continue;
		if (item[size] == '=')
			return item + size + 1;
		if (item[size] == ',' || item[size] == '\0')
			return "";
	}
	return NULL;
}

cl_qty
cl_slurm_license_total(const struct cl_limit *limit, size_t resource)
{
	cl_qty outside =
		(cl_qty)cl_slurm_number(cl_slurm_text(limit->slurm, "LastDeficit"), 0) * CL_UNIT;
	cl_sum left = cl_amount_or(limit->max, resource, CL_UNLIMITED);

	return (cl_qty)CL_MIN(left + outside, CL_UNLIMITED);
}

cl_sym
cl_slurm_job_label(const struct cl_job *job, const char *key)
{
	cl_sym name = cl_sym_find(key);

	return name ? cl_label_value(job->owner->labels, name) : 0;
}

cl_sym
cl_slurm_label(const char *scope, const char *name)
{
	return cl_internf("%s/%s", scope, name);
}

cl_sym
cl_slurm_resource(const char *tres, size_t size)
{
	struct cl_text name = { 0 };

	if (size > 5 && strncasecmp(tres, "gres", 4) == 0 && strchr("/:", tres[4])) {
		tres += 5;
		size -= 5;
	}
	for (size_t i = 0; i < size; i++)
		cl_text_putc(&name, (char)tolower((unsigned char)tres[i]));

	const char *text = cl_text_string(&name);
	cl_sym resource = cl_intern(strcmp(text, "mem") == 0    ? "memory"
	                            : strcmp(text, "node") == 0 ? "nodes"
	                                                        : text);

	cl_text_free(&name);
	return resource;
}

/* The length of a name without the digits at its end. */
static size_t
stem_size(const char *name)
{
	size_t size = strlen(name);

	while (size > 0 && isdigit((unsigned char)name[size - 1]))
		size--;
	return size;
}

static bool
same_stem(const char *name, const char *other)
{
	size_t size = stem_size(name);

	return name[size] && size == stem_size(other) && other[size] &&
	       strncmp(name, other, size) == 0;
}

static bool
comes_next(const char *number, const char *next)
{
	char expected[24];

	return strlen(number) < 18 &&
	       snprintf(expected, sizeof(expected), "%0*lld", (int)strlen(number),
	                strtoll(number, NULL, 10) + 1) > 0 &&
	       strcmp(expected, next) == 0;
}

void
cl_text_host_list(struct cl_text *text, cl_syms names)
{
	for (size_t first = 0, end = 1; first < names.count; first = end++) {
		const char *name = cl_name(names.at[first]);
		size_t stem = stem_size(name);

		while (end < names.count && same_stem(name, cl_name(names.at[end])))
			end++;
		cl_text_printf(text, "%s%.*s%s%s", first > 0 ? "," : "", (int)stem, name,
		               end - first > 1 ? "[" : "", name + stem);
		for (size_t i = first + 1; i < end; i++) {
			const char *number = cl_name(names.at[i]) + stem;

			if (!comes_next(cl_name(names.at[i - 1]) + stem, number))
				cl_text_printf(text, ",%s", number);
			else if (i + 1 == end ||
			         !comes_next(number, cl_name(names.at[i + 1]) + stem))
				cl_text_printf(text, "-%s", number);
		}
		cl_text_puts(text, end - first > 1 ? "]" : "");
	}
}

cl_sym
cl_slurm_topology_name(const struct cl_model *model, cl_sym partition)
{
	const char *all = cl_slurm_text(model->cluster.slurm, "Topologies");
	const char *own = all ? cl_slurm_setting(model, "partition", partition, "Topology") : NULL;

	if (own && strcmp(own, "default") != 0)
		return cl_slurm_item(all, own) ? cl_intern(own) : 0;
	return all ? cl_intern_bytes(all, strcspn(all, ",")) : 0;
}

/* topology.yaml overrides TopologyPlugin, and topology.conf does not. */
const char *
cl_slurm_plugin(const struct cl_model *model, cl_sym topology)
{
	const char *own = cl_slurm_setting(model, "topology", topology, "Plugin");
	const char *loaded = cl_slurm_text(model->cluster.slurm, "TopologyPlugin");

	return own && loaded && topology == cl_intern("default") && !strstr(loaded, own) ? NULL
	                                                                                 : own;
}

cl_sym
cl_slurm_level_label(cl_sym topology, const char *stem, int level)
{
	cl_sym label = level > 0 ? cl_internf("%s%d", stem, level) : cl_intern(stem);

	return topology ? cl_slurm_label(cl_name(topology), cl_name(label)) : label;
}

cl_sym
cl_slurm_unit_label(const struct cl_model *model, cl_sym topology, const char *stem, int level)
{
	return cl_slurm_level_label(topology == cl_slurm_topology_name(model, 0) ? 0 : topology,
	                            stem, level);
}

int64_t
cl_slurm_job_nodes(const struct cl_job *job)
{
	int64_t tasks = job->min > 0 ? job->min : job->tasks, most = job->constraints->max_per_node;

	if (most > 0)
		return (tasks + most - 1) / most;
	return (int64_t)cl_slurm_number(cl_slurm_text(job->extra->slurm, "nodes"), 1);
}

cl_sum
cl_slurm_job_total(const struct cl_job *job, size_t resource)
{
	const struct cl_request *request = job->request;
	cl_sum tasks = job->min > 0 ? job->min : job->tasks, nodes = cl_slurm_job_nodes(job);

	if (resource == CL_NODES)
		return nodes * CL_UNIT;
	return tasks * cl_amount_or(request->requests, resource, 0) +
	       nodes * cl_amount_or(request->node_requests, resource, 0) +
	       cl_amount_or(request->charges, resource, 0);
}

/* A weight for a larger unit than the MiB is that much less for each MiB. */
static double
scaled_weight(const char *text)
{
	static const char units[] = "KMGTP";
	char *end;
	double weight = strtod(text, &end);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

	if (!(weight > -1e12 && weight < 1e12))
		return 0;
	for (const char *step = units; unit && step <= unit; step++)
		weight = step == units ? weight * 1024 : weight / 1024;
	return weight;
}

bool
cl_slurm_next_weight(const char **list, struct cl_slurm_weight *weight)
{
	while (*list && **list) {
		const char *item = *list + strspn(*list, ", ");
		size_t name = strcspn(item, "=,");

		*list = item + strcspn(item, ",");
		if (item[name] != '=')
			continue;
		weight->resource = cl_resource_find(cl_name(cl_slurm_resource(item, name)));
		weight->weight = scaled_weight(item + name + 1);
		if (weight->resource != CL_NONE)
			return true;
	}
	return false;
}

double
cl_slurm_units(size_t resource, cl_sum amount)
{
	return (double)amount / CL_UNIT / (resource == CL_MEMORY ? 1 << 20 : 1);
}

double
cl_slurm_billing(const struct cl_model *model, cl_sym partition,
                 cl_sum (*amount)(const void *of, size_t resource), const void *of)
{
	const char *weights = cl_slurm_setting(model, "partition", partition, "TRESBillingWeights");
	bool largest =
		cl_slurm_item(cl_slurm_text(model->cluster.slurm, "PriorityFlags"), "MAX_TRES");
	struct cl_slurm_weight one;
	double sum = 0, most = 0;

	if (!weights)
		return cl_slurm_units(CL_CPU, amount(of, CL_CPU));
	while (cl_slurm_next_weight(&weights, &one)) {
		double bill = one.weight * cl_slurm_units(one.resource, amount(of, one.resource));

		if (largest && strncmp(cl_resource_name(one.resource), "license/", 8) != 0)
			most = CL_MAX(most, bill);
		else
			sum += bill;
	}
	return sum + most;
}
