#include "metrics/groups.h"

#include "base/map.h"

static const char *
after_prefix(const char *name, const char *prefix)
{
	return cl_starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

/* The nearest name seen so far, for a suggestion. */
struct nearest {
	const char *wanted, *name;
	size_t distance;
	struct cl_map seen;
};

static void
consider(struct nearest *nearest, const char *name)
{
	size_t distance = cl_distance(nearest->wanted, name);

	if (!nearest->name || distance < nearest->distance ||
	    (distance == nearest->distance && strcmp(name, nearest->name) < 0)) {
		nearest->name = name;
		nearest->distance = distance;
	}
}

static bool
has_label(cl_labels labels, cl_sym key, struct nearest *nearest)
{
	CL_EACH (label, labels)
		if (!(*cl_map_put(&nearest->seen, label->key))++)
			consider(nearest, cl_name(label->key));
	return cl_label_value(labels, key) != 0;
}

static bool
find_label(const struct cl_model *model, struct cl_grouper *by, struct nearest *nearest)
{
	const char *of_job = after_prefix(by->name, "labels.");
	const char *of_node = after_prefix(by->name, "node.");

	by->label = cl_intern(of_job ? of_job : of_node ? of_node : by->name);
	if (!of_node)
		CL_EACH (job, model->jobs)
			if (has_label(job->owner->labels, by->label, nearest))
				return true;
	by->of_node = true;
	by->label =
		strcmp(by->name, "node") ? cl_model_alias(model, by->label) : cl_intern("@name");
	if (!of_job)
		CL_EACH (node, model->nodes)
			if (has_label(node->labels, by->label, nearest))
				return true;
	return strcmp(by->name, "node") == 0;
}

static int
parse_grouper(const struct cl_model *model, struct cl_grouper *by, struct cl_error *err)
{
	struct nearest nearest = { .wanted = by->name };

	by->key = cl_job_key_find(by->name);
	if (by->key >= 0 && strchr(by->name, '.'))
		by->label = cl_model_alias(model, cl_intern(strchr(by->name, '.') + 1));
	if (by->key >= 0 && !strcmp(cl_job_key_names[by->key], "requests.") &&
	    cl_resource_find(cl_name(by->label)) == CL_NONE)
		return cl_error_set(err, "--by %s: no record has that resource", by->name);
	bool found = by->key >= 0 || find_label(model, by, &nearest);
	cl_map_free(&nearest.seen);
	if (found)
		return 0;
	for (const char *const *key = cl_job_key_names; *key; key++)
		consider(&nearest, *key);
	CL_EACH (alias, model->cluster.aliases)
		if (strcmp(cl_name(alias->key), by->name) != 0)
			consider(&nearest, cl_name(alias->key));
	return cl_error_set(err, "--by %s: no job key or label has that name; the nearest is %s",
	                    by->name, nearest.name);
}

int
cl_grouping_parse(const struct cl_view *view, const char *names, struct cl_grouping *grouping,
                  struct cl_error *err)
{
	*grouping = (struct cl_grouping){ 0 };
	do {
		size_t size = strcspn(names, ",");
		const char *name = cl_name(cl_intern_bytes(names, size));

		if (grouping->count == CL_MAX_KEYS - 1)
			return cl_error_set(err, "--by takes at most %d keys", CL_MAX_KEYS - 1);
		for (size_t i = 0; i < grouping->count; i++)
			if (grouping->names[i] == name)
				return cl_error_set(err, "--by names %s twice", name);
		grouping->by[grouping->count].name = grouping->names[grouping->count] = name;
		if (parse_grouper(view->model, &grouping->by[grouping->count++], err) < 0)
			return -1;
		names += size;
	} while (*names++);
	return 0;
}

struct cl_grouping
cl_grouping_by(const char *key)
{
	return (struct cl_grouping){ .by = { { .name = key, .key = cl_job_key_find(key) } },
		                     .names = { key },
		                     .count = 1 };
}

bool
cl_groups_nodes(const struct cl_grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++)
		if (!grouping->by[i].of_node)
			return false;
	return true;
}

static double
read_node(const struct cl_view *view, const struct cl_grouper *by, cl_id id, struct cl_text *text)
{
	struct cl_subject subject = cl_node_subject(&view->model->nodes.at[id]);

	if (by->describe)
		by->describe(text, view, &view->model->nodes.at[id]);
	else
		cl_text_puts(text, cl_name(cl_subject_value(&subject, by->label)));
	return 0;
}

static double
read_job(const struct cl_view *view, const struct cl_grouper *by, cl_id id, struct cl_text *text)
{
	const struct cl_job *job = cl_view_job(view, id);
	const struct cl_placement *placement = cl_job_times_of(view, job).placement;

	if (by->key >= 0)
		return cl_job_key_read(view, by, job, text);
	if (by->of_node)
		return placement ? read_node(view, by, placement->at[0].node, text) : 0;
	cl_text_puts(text, cl_name(cl_label_value(job->owner->labels, by->label)));
	return 0;
}

static int
compare_groups(const void *first, const void *second)
{
	const struct cl_group *a = first, *b = second;

	for (size_t i = 0; i < CL_MAX_KEYS && a->values[i]; i++) {
		if (a->order[i] != b->order[i])
			return CL_COMPARE(a->order[i], b->order[i]);
		if (a->values[i] != b->values[i])
			return strcmp(a->values[i], b->values[i]);
	}
	return 0;
}

/* Appends a record's value of one key, and returns a number that sorts before that text does. */
typedef double value_reader(const struct cl_view *, const struct cl_grouper *, cl_id,
                            struct cl_text *);

/* In order of first appearance. The values are interned, so their addresses name the group. */
static cl_groups
group_by(const struct cl_view *view, const struct cl_grouping *grouping, cl_ids ids,
         value_reader *read)
{
	struct cl_map numbers = { 0 };
	struct cl_text value = { 0 };
	cl_groups groups = { 0 };

	CL_EACH (id, ids) {
		struct cl_group group = { 0 };

		for (size_t i = 0; i < grouping->count; i++) {
			cl_text_clear(&value);
			group.order[i] = read(view, &grouping->by[i], *id, &value);
			group.values[i] = cl_name(cl_intern(cl_text_string(&value)));
		}
		uint64_t *number =
			cl_map_put(&numbers, cl_hash(group.values, sizeof(group.values)) >> 1);
		if (!groups.count || !*number) {
			CL_PUSH(groups, group);
			*number = groups.count;
		}
		CL_PUSH(groups.at[*number - 1].members, *id);
	}
	cl_map_free(&numbers);
	cl_text_free(&value);
	return groups;
}

cl_groups
cl_group_jobs(const struct cl_view *view, const struct cl_grouping *grouping, cl_ids jobs)
{
	cl_groups groups = group_by(view, grouping, jobs, read_job);

	CL_SORT(groups, compare_groups);
	return groups;
}

cl_groups
cl_group_nodes(const struct cl_view *view, const struct cl_grouping *grouping)
{
	cl_groups groups = group_by(view, grouping, CL_IDS(view->nodes), read_node);

	if (!grouping->by[0].describe)
		CL_SORT(groups, compare_groups);
	return groups;
}

const char *
cl_group_name(const struct cl_group *group, const char *blank)
{
	const char *name = "";

	for (size_t i = 0; i < CL_MAX_KEYS && group->values[i]; i++)
		name = cl_name(cl_internf("%s%s%s", name, i ? " / " : "",
		                          *group->values[i] ? group->values[i] : blank));
	return name;
}

void
cl_groups_free(cl_groups *groups)
{
	CL_EACH (group, *groups)
		CL_VEC_FREE(group->members);
	CL_VEC_FREE(*groups);
}
