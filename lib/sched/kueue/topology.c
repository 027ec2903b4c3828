/*
 * Seats for a pod set: the domains that hold it at the highest level it needs, and then the fewest
 * below each. The roomiest go first, and the tightest that holds the rest goes last. A set that
 * asks for no level fills the fullest domains first instead.
 */
#include "sched/kueue/tree.h"

struct search {
	struct kueue_tree *tree;
	const struct kueue_ask *ask;
	struct kueue_shape shape;
	bool led; /* for by_room */
};

/* What is to be shared among some domains. */
struct load {
	int64_t count, leaders;
	int32_t slice; /* the tasks in each of count; or 0, and then domains are judged by pods */
};

static struct kueue_domain *
domain_at(const struct search *search, cl_id id)
{
	return &search->tree->domains.at[id];
}

static int64_t
room_in(const struct kueue_domain *domain, struct load load)
{
	return (load.slice ? domain->slices : domain->pods)[load.leaders > 0];
}

static bool
holds(const struct kueue_domain *domain, struct load load)
{
	return room_in(domain, load) >= load.count && domain->leaders >= load.leaders;
}

static int
by_room(const void *first, const void *second, void *context)
{
	const struct search *search = context;
	const struct kueue_domain *a = domain_at(search, *(const cl_id *)first),
				  *b = domain_at(search, *(const cl_id *)second);
	int sign = search->shape.unconstrained ? 1 : -1;

	if (search->led)
		CL_ORDER_BY(b->leaders, a->leaders);
	CL_ORDER_BY(sign * a->slices[search->led], sign * b->slices[search->led]);
	CL_ORDER_BY(a->pods[search->led], b->pods[search->led]);
	return cl_id_compare(first, second);
}

static void
sort_from(struct search *search, cl_id_vec *domains, size_t first, bool led)
{
	search->led = led;
	cl_sort(domains->at + first, domains->count - first, sizeof(cl_id), by_room, search);
}

static void
add_range(cl_id_vec *domains, struct kueue_range range)
{
	for (cl_id id = range.first; id < range.end; id++)
		CL_PUSH(*domains, id);
}

/* The domain at that place, or the tightest from there on if that holds all the load. */
static cl_id
next_domain(const struct search *search, const cl_id_vec *domains, size_t place, struct load load)
{
	cl_id best = domains->at[place];

	if (search->shape.unconstrained || !holds(domain_at(search, best), load))
		return best;
	for (size_t i = place + 1; i < domains->count; i++)
		if (holds(domain_at(search, domains->at[i]), load) &&
		    room_in(domain_at(search, domains->at[i]), load) <
		            room_in(domain_at(search, best), load))
			best = domains->at[i];
	return best;
}

/* The first that can take the leader and leave the others enough. */
static void
put_leader_first(const struct search *search, cl_id_vec *domains, struct load load)
{
	struct load alone = { .slice = load.slice };
	int64_t all = CL_SUM(int64_t, id, *domains, room_in(domain_at(search, *id), alone));
	const cl_id *first =
		CL_FIND(id, *domains,
	                domain_at(search, *id)->leaders &&
	                        all - room_in(domain_at(search, *id), alone) +
	                                        room_in(domain_at(search, *id), load) >=
	                                load.count);

	if (!load.leaders || !first)
		return;
	cl_id id = *first;

	memmove(domains->at + 1, domains->at, (size_t)(first - domains->at) * sizeof(id));
	domains->at[0] = id;
}

/* Leaves in each domain that it uses the tasks and leaders that it gets, and appends those. */
static void
share_out(const struct search *search, cl_id_vec *domains, struct load load, cl_id_vec *used)
{
	put_leader_first(search, domains, load);
	for (size_t i = 0; i < domains->count; i++) {
		cl_id id = next_domain(search, domains, i, load);
		struct kueue_domain *domain = domain_at(search, id);
		int64_t taken = CL_MIN(room_in(domain, load), load.count);

		domain->pods[0] = taken * CL_MAX(load.slice, 1);
		domain->leaders = CL_MIN(domain->leaders, load.leaders);
		load.count -= taken;
		load.leaders -= domain->leaders;
		CL_PUSH(*used, id);
		if (!load.count && !load.leaders)
			return;
	}
}

/* Returns how many slices fit in all the domains together, and lists those that it takes. */
static int64_t
take_several(struct search *search, cl_id_vec *domains, struct load load, cl_id_vec *taken)
{
	int64_t wanted = load.count;
	size_t place = 0;

	put_leader_first(search, domains, load);
	if (load.leaders && !domain_at(search, domains->at[0])->leaders)
		return 0;
	for (; place < domains->count && (load.count > 0 || load.leaders); place++) {
		if (!load.leaders && place == (search->ask->leader != NULL))
			sort_from(search, domains, place, false);
		CL_PUSH(*taken, next_domain(search, domains, place, load));
		load.count -= room_in(domain_at(search, taken->at[taken->count - 1]), load);
		load.leaders = 0;
	}
	if (load.count > 0)
		taken->count = 0;
	return wanted - load.count;
}

/* Moves *level up until the load fits. Returns how many slices do, if no domains are taken. */
static int64_t
take_top_domains(struct search *search, struct load load, size_t *level, cl_id_vec *taken)
{
	cl_id_vec domains = { 0 };
	int64_t fit = 0;

	add_range(&domains, search->tree->levels.at[*level]);
	sort_from(search, &domains, 0, true);
	const cl_id *whole = CL_FIND(id, domains, holds(domain_at(search, *id), load));

	if (whole && (search->shape.unconstrained || whole == domains.at)) {
		CL_PUSH(*taken, next_domain(search, &domains, (size_t)(whole - domains.at), load));
	} else if (search->shape.required) {
		fit = domains.count ? domain_at(search, domains.at[0])->slices[0] : 0;
	} else if (*level && !search->shape.unconstrained) {
		--*level;
		fit = take_top_domains(search, load, level, taken);
	} else {
		fit = take_several(search, &domains, load, taken);
	}
	free(domains.at);
	return fit;
}

/* Below the level of the slices, each domain shares out only what it has itself. */
static void
share_within(struct search *search, const struct kueue_domain *parent, size_t level,
             cl_id_vec *used)
{
	int32_t inner = kueue_inner_slice(search->ask, level);
	cl_id_vec children = { 0 };

	add_range(&children, parent->children);
	sort_from(search, &children, 0, false);
	CL_EACH (id, children)
		for (size_t led = 0; inner > 1 && led < 2; led++)
			domain_at(search, *id)->slices[led] =
				domain_at(search, *id)->pods[led] / inner;
	share_out(search, &children,
	          (struct load){ parent->pods[0] / inner, parent->leaders, inner > 1 ? inner : 0 },
	          used);
	free(children.at);
}

/* Replaces the domains by those of the next level that get their tasks. */
static void
descend(struct search *search, struct load load, size_t level, cl_id_vec *domains)
{
	cl_id_vec children = { 0 }, used = { 0 };

	CL_EACH (id, *domains) {
		if (level > search->shape.slice_level)
			share_within(search, domain_at(search, *id), level, &used);
		else
			add_range(&children, domain_at(search, *id)->children);
	}
	if (children.count) {
		sort_from(search, &children, 0, false);
		share_out(search, &children, load, &used);
	}
	CL_FREE_ALL(children.at, domains->at);
	*domains = used;
}

static void
take_seats(const struct search *search, cl_id_vec *leaves, cl_seats *seats)
{
	const struct kueue_ask *ask = search->ask;

	cl_sort_ids(leaves);
	CL_EACH (id, *leaves) {
		const struct kueue_domain *leaf = domain_at(search, *id);
		cl_id node = search->tree->nodes.at[leaf->nodes.first];

		if (ask->leader && leaf->leaders)
			CL_PUSH(*seats,
			        (struct cl_seat){ ask->leader->request, node, ask->leader_set, 1 });
		if (leaf->pods[0])
			CL_PUSH(*seats,
			        (struct cl_seat){ ask->workers->request, node, ask->worker_set,
			                          (int32_t)leaf->pods[0] });
	}
}

bool
kueue_find_seats(struct kueue *kueue, const struct kueue_ask *ask, cl_seats *seats,
                 struct cl_text *why)
{
	struct search search = { kueue_tree_of(kueue, ask->flavor), ask, kueue_shape_of(ask),
		                 false };
	struct load load = { ask->count / search.shape.slice, ask->leader != NULL,
		             search.shape.slice };
	size_t level = search.shape.level;
	cl_id_vec top = { 0 }, domains = { 0 };
	int64_t fit = 0;

	kueue_count_room(kueue, search.tree, ask);
	if (search.tree->nodes.count && level <= search.shape.slice_level)
		fit = take_top_domains(&search, load, &level, &top);
	bool fits = top.count > 0;

	if (!fits && why)
		kueue_say_no_room(why, kueue, search.tree, ask, level, fit);
	share_out(&search, &top, load, &domains);
	while (++level < search.tree->levels.count)
		descend(&search, load, level, &domains);
	take_seats(&search, &domains, seats);
	CL_FREE_ALL(top.at, domains.at);
	return fits;
}
