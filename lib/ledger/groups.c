/*
 * Thousands of selectors meet thousands of owners, so neither is tried against all of the other:
 * both are filed under label pairs, and only those that share a pair are compared.
 */
#include "ledger/groups.h"

struct member {
	bool known;
	cl_id first_hold;
	cl_group_vec groups;
};

struct link {
	cl_id next, previous;
};

/* What is filed under one label pair. */
struct shelf {
	CL_VEC(const struct cl_owner *) owners;
	cl_group_vec groups;
};

struct cl_groups {
	cl_group_vec all;
	struct cl_map by_selector; /* to an index in all, plus 1 */
	CL_VEC(struct member) members[CL_GROUPED_PARTS];
	CL_VEC(struct link) links[CL_GROUPED_PARTS];
	struct cl_map by_pair;        /* to an index in shelves */
	CL_VEC(struct shelf) shelves; /* the first has every owner, and the groups with no pair */
	cl_sym tenant, user, namespace;
};

struct cl_groups *
cl_groups_open(void)
{
	struct cl_groups *groups = cl_alloc(1, sizeof(*groups));

	CL_EXTEND(groups->shelves, 1);
	groups->tenant = cl_intern("@tenant");
	groups->user = cl_intern("@user");
	groups->namespace = cl_intern("@namespace");
	return groups;
}

void
cl_groups_close(struct cl_groups *groups)
{
	CL_EACH (group, groups->all) {
		free((*group)->members.at);
		free((*group)->aimed.at);
		free((*group)->tallies.at);
		free(*group);
	}
	for (int part = 0; part < CL_GROUPED_PARTS; part++) {
		CL_EACH (member, groups->members[part])
			free(member->groups.at);
		free(groups->members[part].at);
		free(groups->links[part].at);
	}
	CL_EACH (shelf, groups->shelves) {
		free(shelf->owners.at);
		free(shelf->groups.at);
	}
	free(groups->shelves.at);
	free(groups->all.at);
	cl_map_free(&groups->by_selector);
	cl_map_free(&groups->by_pair);
	free(groups);
}

static struct shelf *
shelf_of(struct cl_groups *groups, cl_sym key, cl_sym value)
{
	uint64_t *index = cl_map_put(&groups->by_pair, cl_pair(key, value));

	if (!*index) {
		*index = groups->shelves.count;
		CL_EXTEND(groups->shelves, *index + 1);
	}
	return &groups->shelves.at[*index];
}

static void
join(struct cl_groups *groups, struct cl_tally_group *group, cl_id member)
{
	cl_group_vec *of_member = &groups->members[group->part].at[member].groups;

	/* A selector that lists a value twice finds its owners twice. */
	CL_EACH (joined, *of_member)
		if (*joined == group)
			return;
	CL_PUSH(group->members, member);
	CL_PUSH(*of_member, group);
}

static void
join_if_matched(struct cl_groups *groups, struct cl_tally_group *group,
                const struct cl_owner *owner)
{
	struct cl_subject subject = { .labels = owner->labels,
		                      .tenant = owner->tenant,
		                      .user = owner->user,
		                      .namespace = owner->namespace };

	if (group->personal || cl_selects(group->match, &subject))
		join(groups, group, owner->id);
}

static void
shelve_owner(struct cl_groups *groups, struct shelf *shelf, const struct cl_owner *owner)
{
	CL_PUSH(shelf->owners, owner);
	CL_EACH (group, shelf->groups)
		join_if_matched(groups, *group, owner);
}

static void
shelve_group(struct cl_groups *groups, struct shelf *shelf, struct cl_tally_group *group)
{
	CL_PUSH(shelf->groups, group);
	CL_EACH (owner, shelf->owners)
		join_if_matched(groups, group, *owner);
}

static void
add_owner(struct cl_groups *groups, const struct cl_owner *owner)
{
	const struct cl_label pseudo[] = { { groups->tenant, owner->tenant },
		                           { groups->user, owner->user },
		                           { groups->namespace, owner->namespace } };

	shelve_owner(groups, &groups->shelves.at[0], owner);
	CL_EACH (label, owner->labels)
		shelve_owner(groups, shelf_of(groups, label->key, label->value), owner);
	for (size_t i = 0; i < CL_COUNT(pseudo); i++)
		if (pseudo[i].value)
			shelve_owner(groups, shelf_of(groups, pseudo[i].key, pseudo[i].value),
			             owner);
}

/* A requirement that every match must meet by having one of a few pairs, or NULL. */
static const struct cl_requirement *
anchor_of(const struct cl_groups *groups, const struct cl_tally_group *group)
{
	const struct cl_requirement *anchor = NULL;

	if (!group->match || group->personal)
		return NULL;
	CL_EACH (requirement, group->match->all)
		if (requirement->op == CL_IN && (!anchor || anchor->key == groups->namespace))
			anchor = requirement;
	return anchor;
}

static struct cl_tally_group *
new_group(struct cl_groups *groups, enum cl_grouped_part part)
{
	struct cl_tally_group *group = cl_alloc(1, sizeof(*group));

	group->part = part;
	CL_PUSH(groups->all, group);
	return group;
}

struct cl_tally_group *
cl_group_matching(struct cl_groups *groups, const struct cl_selector *match)
{
	uint64_t *index = cl_map_put(&groups->by_selector, (uintptr_t)match);

	if (*index)
		return groups->all.at[*index - 1];
	struct cl_tally_group *group = new_group(groups, CL_BY_OWNER);

	*index = groups->all.count;
	group->match = match;
	group->personal = match && cl_selector_is_personal(match);
	const struct cl_requirement *anchor = anchor_of(groups, group);

	if (!anchor)
		shelve_group(groups, &groups->shelves.at[0], group);
	else
		CL_EACH (value, anchor->values)
			shelve_group(groups, shelf_of(groups, anchor->key, *value), group);
	return group;
}

static struct cl_tally_group *
carriers_of(struct cl_groups *groups, const struct cl_affinity *term, bool apart)
{
	struct cl_tally_group *target = cl_group_matching(groups, term->match);

	CL_EACH (known, target->aimed)
		if (known->apart == apart && known->term.by == term->by &&
		    known->term.weight == term->weight)
			return known->carriers;
	struct cl_tally_group *carriers = new_group(groups, CL_BY_TERMS);

	CL_PUSH(target->aimed, (struct cl_carried){ *term, apart, carriers });
	return carriers;
}

/* A job that repeats a term is in its group twice, and so counts twice, as in Kubernetes. */
static void
add_terms(struct cl_groups *groups, cl_id id, cl_affinities terms, bool apart)
{
	CL_EACH (term, terms) {
		struct cl_tally_group *carriers = carriers_of(groups, term, apart);

		CL_PUSH(carriers->members, id);
		CL_PUSH(groups->members[CL_BY_TERMS].at[id].groups, carriers);
	}
}

static struct member *
member_of(struct cl_groups *groups, const struct cl_job *job, enum cl_grouped_part part)
{
	cl_id id = part == CL_BY_OWNER ? job->owner->id : job->terms->id;

	CL_EXTEND(groups->members[part], (size_t)id + 1);
	struct member *member = &groups->members[part].at[id];

	if (member->known)
		return member;
	member->known = true;
	member->first_hold = CL_NONE;
	if (part == CL_BY_OWNER) {
		add_owner(groups, job->owner);
	} else {
		add_terms(groups, id, job->terms->near, false);
		add_terms(groups, id, job->terms->apart, true);
	}
	return member;
}

const cl_group_vec *
cl_groups_of(struct cl_groups *groups, const struct cl_job *job, enum cl_grouped_part part)
{
	return &member_of(groups, job, part)->groups;
}

void
cl_groups_chain(struct cl_groups *groups, const struct cl_job *job, cl_id hold, int sign)
{
	for (enum cl_grouped_part part = 0; part < CL_GROUPED_PARTS; part++) {
		cl_id *first = &member_of(groups, job, part)->first_hold;

		CL_EXTEND(groups->links[part], (size_t)hold + 1);
		struct link *links = groups->links[part].at, *link = &links[hold];

		if (sign > 0) {
			*link = (struct link){ *first, CL_NONE };
			*first = hold;
		} else {
			*(link->previous == CL_NONE ? first : &links[link->previous].next) =
				link->next;
		}
		if (link->next != CL_NONE)
			links[link->next].previous = sign > 0 ? hold : link->previous;
	}
}

cl_id
cl_groups_first_hold(const struct cl_groups *groups, enum cl_grouped_part part, cl_id member)
{
	return groups->members[part].at[member].first_hold;
}

cl_id
cl_groups_next_hold(const struct cl_groups *groups, enum cl_grouped_part part, cl_id hold)
{
	return groups->links[part].at[hold].next;
}
