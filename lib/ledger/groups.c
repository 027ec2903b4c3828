#include "ledger/groups.h"

#include "ledger/label_index.h"

struct member {
	bool known;
	const struct cl_owner *owner; /* if it is one */
	cl_id first_alloc;
	cl_group_vec groups;
};

struct link {
	cl_id next, previous;
};

struct cl_groups {
	cl_group_vec all;
	struct cl_map by_selector; /* to an index in all, plus 1 */
	CL_VEC(struct member) members[CL_GROUPED_PARTS];
	CL_VEC(struct link) links[CL_GROUPED_PARTS];
	struct cl_label_index index; /* of groups by their place in all, and of owners */
	cl_id_vec found;
};

struct cl_groups *
cl_groups_open(void)
{
	return cl_calloc(1, sizeof(struct cl_groups));
}

void
cl_groups_close(struct cl_groups *groups)
{
	CL_EACH (group, groups->all)
		CL_FREE_ALL((*group)->members.at, (*group)->aimed.at, (*group)->counters.at,
		            *group);
	for (int part = 0; part < CL_GROUPED_PARTS; part++) {
		CL_EACH (member, groups->members[part])
			free(member->groups.at);
		CL_FREE_ALL(groups->members[part].at, groups->links[part].at);
	}
	cl_label_index_free(&groups->index);
	cl_map_free(&groups->by_selector);
	CL_FREE_ALL(groups->found.at, groups->all.at, groups);
}

static struct cl_subject
subject_of(const struct cl_owner *owner)
{
	return (struct cl_subject){ .labels = owner->labels,
		                    .tenant = owner->tenant,
		                    .user = owner->user,
		                    .namespace = owner->namespace };
}

static void
join_if_matched(struct cl_domain_counts_group *group, struct member *member)
{
	struct cl_subject subject = subject_of(member->owner);

	if (!group->personal && !cl_selects(group->match, &subject))
		return;
	CL_PUSH(group->members, member->owner->id);
	CL_PUSH(member->groups, group);
}

static void
add_owner(struct cl_groups *groups, struct member *member, const struct cl_owner *owner)
{
	struct cl_subject subject = subject_of(owner);

	member->owner = owner;
	cl_index_subject(&groups->index, &subject, owner->id, &groups->found);
	CL_EACH (group, groups->found)
		join_if_matched(groups->all.at[*group], member);
}

static struct cl_domain_counts_group *
new_group(struct cl_groups *groups, enum cl_grouped_part part)
{
	struct cl_domain_counts_group *group = cl_calloc(1, sizeof(*group));

	group->part = part;
	CL_PUSH(groups->all, group);
	return group;
}

struct cl_domain_counts_group *
cl_group_matching(struct cl_groups *groups, const struct cl_selector *match)
{
	uint64_t *index = cl_map_put(&groups->by_selector, (uintptr_t)match);

	if (*index)
		return groups->all.at[*index - 1];
	struct cl_domain_counts_group *group = new_group(groups, CL_BY_OWNER);

	*index = groups->all.count;
	group->match = match;
	group->personal = match && (!CL_CACHING || cl_selector_is_personal(match));
	cl_index_selector(&groups->index, group->personal ? NULL : match, (cl_id)(*index - 1),
	                  &groups->found);
	CL_EACH (owner, groups->found)
		join_if_matched(group, &groups->members[CL_BY_OWNER].at[*owner]);
	return group;
}

static struct cl_domain_counts_group *
carriers_of(struct cl_groups *groups, const struct cl_affinity *term, bool apart)
{
	struct cl_domain_counts_group *target = cl_group_matching(groups, term->match);

	CL_EACH (known, target->aimed)
		if (known->apart == apart && known->term.by == term->by &&
		    known->term.weight == term->weight)
			return known->carriers;
	struct cl_domain_counts_group *carriers = new_group(groups, CL_BY_CONSTRAINTS);

	CL_PUSH(target->aimed, (struct cl_carried){ *term, apart, carriers });
	return carriers;
}

/* A job that repeats a term is in its group twice, and so counts twice, as in Kubernetes. */
static void
add_terms(struct cl_groups *groups, cl_id id, cl_affinities terms, bool apart)
{
	CL_EACH (term, terms) {
		struct cl_domain_counts_group *carriers = carriers_of(groups, term, apart);

		CL_PUSH(carriers->members, id);
		CL_PUSH(groups->members[CL_BY_CONSTRAINTS].at[id].groups, carriers);
	}
}

static struct member *
member_of(struct cl_groups *groups, const struct cl_job *job, enum cl_grouped_part part)
{
	cl_id id = part == CL_BY_OWNER ? job->owner->id : job->constraints->id;

	CL_EXTEND(groups->members[part], (size_t)id + 1);
	struct member *member = &groups->members[part].at[id];

	if (member->known)
		return member;
	member->known = true;
	member->first_alloc = CL_NONE;
	if (part == CL_BY_OWNER) {
		add_owner(groups, member, job->owner);
	} else {
		add_terms(groups, id, job->constraints->near, false);
		add_terms(groups, id, job->constraints->apart, true);
	}
	return member;
}

const cl_group_vec *
cl_groups_of(struct cl_groups *groups, const struct cl_job *job, enum cl_grouped_part part)
{
	return &member_of(groups, job, part)->groups;
}

void
cl_groups_chain(struct cl_groups *groups, const struct cl_job *job, cl_id alloc, int sign)
{
	for (enum cl_grouped_part part = 0; part < CL_GROUPED_PARTS; part++) {
		cl_id *first = &member_of(groups, job, part)->first_alloc;

		CL_EXTEND(groups->links[part], (size_t)alloc + 1);
		struct link *links = groups->links[part].at, *link = &links[alloc];

		if (sign > 0) {
			*link = (struct link){ *first, CL_NONE };
			*first = alloc;
		} else {
			*(link->previous == CL_NONE ? first : &links[link->previous].next) =
				link->next;
		}
		if (link->next != CL_NONE)
			links[link->next].previous = sign > 0 ? alloc : link->previous;
	}
}

cl_id
cl_groups_first_alloc(const struct cl_groups *groups, enum cl_grouped_part part, cl_id member)
{
	return groups->members[part].at[member].first_alloc;
}

cl_id
cl_groups_next_alloc(const struct cl_groups *groups, enum cl_grouped_part part, cl_id alloc)
{
	return groups->links[part].at[alloc].next;
}
