#include "metrics/groups.h"

#include "base/map.h"

enum { MOST_PERIODS = 20000 };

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
check_period(const struct cl_view *view, const struct cl_grouper *by, struct cl_error *err)
{
	cl_sym name;
	struct cl_span first = cl_period_at(view, by->period, view->span.start, &name);

	if (!view->over_time)
		return cl_error_set(err, "--by %s needs a log or a replay, and this is a snapshot",
		                    by->name);
	if (cl_seconds(view->span) > MOST_PERIODS * cl_seconds(first))
		return cl_error_set(
			err, "--by %s: there are over %d; narrow them with --from and --until",
			by->name, MOST_PERIODS);
	return 0;
}

static int
parse_grouper(const struct cl_view *view, struct cl_grouper *by, struct cl_error *err)
{
	const struct cl_model *model = view->model;
	struct nearest nearest = { .wanted = by->name };

	by->key = cl_job_key_find(by->name);
	if ((by->period = cl_period_named(by->name)))
		return check_period(view, by, err);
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
	for (size_t i = 0; i < 3; i++)
		consider(&nearest, (const char *[]){ "day", "week", "month" }[i]);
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
		if (cl_period_named(name) && cl_period_key(grouping))
			return cl_error_set(err, "--by takes only one of day, week and month");
		grouping->by[grouping->count].name = grouping->names[grouping->count] = name;
		if (parse_grouper(view, &grouping->by[grouping->count++], err) < 0)
			return -1;
		names += size;
	} while (*names++);
	return 0;
}

struct cl_grouping
cl_grouping_by(const char *key)
{
	return (struct cl_grouping){ .by = { { .name = key,
		                               .key = cl_job_key_find(key),
		                               .label = cl_intern(key),
		                               .period = cl_period_named(key) } },
		                     .names = { key },
		                     .count = 1 };
}

struct cl_grouping
cl_grouping_by_owner(const struct cl_view *view)
{
	return cl_grouping_by(view->terms.system == CL_SLURM ? "account" : "tenant");
}

const struct cl_grouper *
cl_period_key(const struct cl_grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++)
		if (grouping->by[i].period)
			return &grouping->by[i];
	return NULL;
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

int
cl_group_compare(const void *first, const void *second)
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

struct period {
	struct cl_span when;
	const char *name;
};

struct grouped {
	cl_groups groups; /* in order of first appearance */
	struct cl_map numbers;
	CL_VEC(struct period) periods;
	size_t period_key;
};

/* The values are interned, so their addresses name the group. */
static struct cl_group *
group_like(struct grouped *grouped, const struct cl_group *group)
{
	uint64_t *number =
		cl_map_put(&grouped->numbers, cl_hash(group->values, sizeof(group->values)) >> 1);

	if (!grouped->groups.count || !*number) {
		CL_PUSH(grouped->groups, *group);
		*number = grouped->groups.count;
	}
	return &grouped->groups.at[*number - 1];
}

static struct cl_group *
group_in_period(struct grouped *grouped, struct cl_group group, const struct period *period)
{
	group.values[grouped->period_key] = period->name;
	group.order[grouped->period_key] = (double)period->when.start;
	group.when = period->when;
	return group_like(grouped, &group);
}

/* On its own, a period has a group even if no job was there. */
static void
list_periods(struct grouped *grouped, const struct cl_view *view,
             const struct cl_grouping *grouping)
{
	const struct cl_grouper *by = cl_period_key(grouping);
	cl_time time = view->span.start;

	grouped->period_key = (size_t)(by - grouping->by);
	do {
		cl_sym name;
		struct cl_span when = cl_period_at(view, by->period, time, &name);

		CL_PUSH(grouped->periods, (struct period){ when, cl_name(name) });
		time = when.end;
	} while (time < view->span.end);
	/* What arrives at the very end, or later and never starts, belongs to the last. */
	grouped->periods.at[grouped->periods.count - 1].when.end = CL_FOREVER;
	grouped->periods.at[0].when.start = CL_UNSET;
	for (size_t i = 0; grouping->count == 1 && i < grouped->periods.count; i++)
		group_in_period(grouped, (struct cl_group){ 0 }, &grouped->periods.at[i]);
}

static void
add_to_periods(struct grouped *grouped, struct cl_group group, cl_id job, struct cl_span there)
{
	size_t low = 0, high = grouped->periods.count - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (grouped->periods.at[middle].when.end <= there.start)
			low = middle + 1;
		else
			high = middle;
	}
	do {
		struct cl_group *its = group_in_period(grouped, group, &grouped->periods.at[low]);

		CL_PUSH(its->members, job);
	} while (++low < grouped->periods.count && grouped->periods.at[low].when.start < there.end);
}

static cl_groups
group_by(const struct cl_view *view, const struct cl_grouping *grouping, cl_ids ids,
         value_reader *read)
{
	struct grouped grouped = { 0 };
	struct cl_text value = { 0 };

	if (cl_period_key(grouping))
		list_periods(&grouped, view, grouping);
	CL_EACH (id, ids) {
		struct cl_group group = { .when = { CL_UNSET, CL_FOREVER } };

		for (size_t i = 0; i < grouping->count; i++) {
			cl_text_clear(&value);
			if (!grouping->by[i].period)
				group.order[i] = read(view, &grouping->by[i], *id, &value);
			group.values[i] = cl_name(cl_intern(cl_text_string(&value)));
		}
		if (grouped.periods.count) {
			add_to_periods(&grouped, group, *id,
			               cl_job_presence(view, cl_view_job(view, *id)));
		} else {
			struct cl_group *its = group_like(&grouped, &group);

			CL_PUSH(its->members, *id);
		}
	}
	cl_map_free(&grouped.numbers);
	CL_VEC_FREE(grouped.periods);
	cl_text_free(&value);
	return grouped.groups;
}

cl_groups
cl_group_jobs(const struct cl_view *view, const struct cl_grouping *grouping, cl_ids jobs)
{
	cl_groups groups = group_by(view, grouping, jobs, read_job);

	CL_SORT(groups, cl_group_compare);
	return groups;
}

cl_groups
cl_group_nodes(const struct cl_view *view, const struct cl_grouping *grouping)
{
	cl_groups groups = group_by(view, grouping, CL_IDS(view->nodes), read_node);

	if (!grouping->by[0].describe)
		CL_SORT(groups, cl_group_compare);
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
