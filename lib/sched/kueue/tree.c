#include "sched/kueue/tree.h"

#include "ledger/nodes.h"

#define HOSTNAME "kubernetes.io/hostname"

struct sorting {
	const cl_ledger *ledger;
	cl_syms levels;
};

static int
by_values(const void *first, const void *second, void *context)
{
	const struct sorting *sorting = context;
	cl_labels a = cl_node_at(sorting->ledger, *(const cl_id *)first)->labels;
	cl_labels b = cl_node_at(sorting->ledger, *(const cl_id *)second)->labels;

	CL_EACH (key, sorting->levels)
		CL_ORDER_BY(
			strcmp(cl_name(cl_label_value(a, *key)), cl_name(cl_label_value(b, *key))),
			0);
	return 0;
}

static bool
is_ready(const struct cl_node *node)
{
	return !node->down && !node->unschedulable &&
	       !CL_ANY(taint, node->taints,
	               cl_is_listed(
			       cl_name(taint->key),
			       " node.kubernetes.io/not-ready node.kubernetes.io/unreachable "));
}

/* Cuts the nodes into the domains of the last of these levels. */
static struct kueue_range
add_domains(struct kueue_tree *tree, struct kueue_range nodes, struct sorting *sorting)
{
	cl_id first = (cl_id)tree->domains.count;

	for (cl_id i = nodes.first; i < nodes.end; i++) {
		if (i == nodes.first ||
		    by_values(&tree->nodes.at[i - 1], &tree->nodes.at[i], sorting))
			CL_PUSH(tree->domains, (struct kueue_domain){ .nodes.first = i });
		tree->domains.at[tree->domains.count - 1].nodes.end = i + 1;
		tree->leaf_of[tree->nodes.at[i]] = (cl_id)tree->domains.count - 1;
	}
	return (struct kueue_range){ first, (cl_id)tree->domains.count };
}

static void
grow(cl_ledger *ledger, struct kueue_tree *tree)
{
	struct sorting sorting = { ledger, tree->flavor->levels };

	memset(tree->leaf_of, 0xff, ledger->node_count * sizeof(cl_id));
	CL_EACH_BIT (node, cl_nodes_matching(ledger, tree->flavor->nodes)->bits, ledger->words)
		if (is_ready(cl_node_at(ledger, node)) &&
		    CL_ALL(key, sorting.levels,
		           cl_label_value(cl_node_at(ledger, node)->labels, *key)))
			CL_PUSH(tree->nodes, node);
	cl_sort(tree->nodes.at, tree->nodes.count, sizeof(cl_id), by_values, &sorting);
	sorting.levels.count = 1;
	struct kueue_range level =
		add_domains(tree, (struct kueue_range){ 0, (cl_id)tree->nodes.count }, &sorting);

	for (CL_PUSH(tree->levels, level); ++sorting.levels.count <= tree->flavor->levels.count;) {
		for (cl_id i = level.first; i < level.end; i++) {
			struct kueue_range children =
				add_domains(tree, tree->domains.at[i].nodes, &sorting);

			tree->domains.at[i].children = children;
		}
		level = (struct kueue_range){ level.end, (cl_id)tree->domains.count };
		CL_PUSH(tree->levels, level);
	}
}

static bool
has_hosts(const struct cl_flavor *flavor)
{
	return flavor->levels.at[flavor->levels.count - 1] == cl_intern(HOSTNAME);
}

/* Queues list the same flavor each for itself. */
struct kueue_tree *
kueue_tree_of(struct kueue *kueue, const struct cl_flavor *flavor)
{
	CL_EACH (known, kueue->trees)
		if ((*known)->flavor->nodes == flavor->nodes &&
		    (*known)->flavor->levels.at == flavor->levels.at)
			return *known;
	struct kueue_tree *tree = cl_calloc(1, sizeof(*tree));

	tree->flavor = flavor;
	tree->has_hosts = has_hosts(flavor);
	tree->leaf_of = cl_calloc(kueue->ledger->node_count + 1, sizeof(cl_id));
	grow(kueue->ledger, tree);
	cl_books_list(&kueue->books);
	CL_PUSH(kueue->trees, tree);
	return tree;
}

void
kueue_trees_free(struct kueue *kueue)
{
	CL_EACH (tree, kueue->trees)
		CL_FREE_ALL((*tree)->nodes.at, (*tree)->domains.at, (*tree)->levels.at,
		            (*tree)->leaf_of, *tree);
	free((void *)kueue->trees.at);
}

static size_t
level_of(const struct cl_flavor *flavor, cl_sym key)
{
	const cl_sym *level = CL_FIND(each, flavor->levels, *each == key);

	return level ? (size_t)(level - flavor->levels.at) : flavor->levels.count - 1;
}

struct kueue_shape
kueue_shape_of(const struct kueue_ask *ask)
{
	const struct cl_constraints *constraints = ask->workers->constraints;
	const struct cl_pod_set *set = &ask->workers->lifecycle->pod_set;
	cl_sym key = constraints->within ? constraints->within : constraints->prefer_within;
	struct cl_slicing outer =
		set->slices.count ? set->slices.at[0] : (struct cl_slicing){ 0, 1 };

	return (struct kueue_shape){ .level = !key && outer.within ? 0 : level_of(ask->flavor, key),
		                     .slice_level = level_of(ask->flavor, outer.within),
		                     .slice = outer.tasks,
		                     .required = constraints->within,
		                     .unconstrained = !key };
}

int32_t
kueue_inner_slice(const struct kueue_ask *ask, size_t level)
{
	const struct cl_pod_set *set = &ask->workers->lifecycle->pod_set;
	const struct cl_slicing *slicing =
		CL_FIND(each, set->slices, level <= level_of(ask->flavor, each->within));

	return slicing && slicing != set->slices.at ? slicing->tasks : 1;
}

/* How a leaf is being measured, and the resource that limits it. */
struct measure {
	const struct kueue *kueue;
	const struct kueue_tree *tree;
	bool empty, ignores_pods;
	size_t scarcest;
};

/* How many tasks of the request fit in the leaf, beside one of another, which may be NULL. */
static int64_t
tasks_in(struct measure *measure, const struct kueue_domain *leaf, const struct cl_request *request,
         const struct cl_request *beside)
{
	cl_ledger *ledger = measure->kueue->ledger;
	cl_needs others = beside ? cl_needs_of(ledger, beside) : (cl_needs){ 0 };
	cl_needs needs = cl_needs_of(ledger, request);
	int64_t fewest = INT32_MAX;

	CL_EACH (need, needs) {
		size_t resource = need->resource;
		cl_sum room = -CL_SUM(cl_sum, each, others,
		                      each->resource == resource ? each->per_task : 0);

		if (!need->per_task || (resource == CL_PODS && measure->ignores_pods))
			continue;
		for (cl_id i = leaf->nodes.first; i < leaf->nodes.end; i++)
			room += cl_books_room(&measure->kueue->books, measure->tree->nodes.at[i],
			                      resource, measure->empty);
		int64_t tasks = (int64_t)CL_MIN(CL_MAX(room, 0) / need->per_task, INT32_MAX);

		if (tasks < fewest || (!tasks && strcmp(cl_resource_name(resource),
		                                        cl_resource_name(measure->scarcest)) < 0))
			measure->scarcest = resource;
		fewest = CL_MIN(fewest, tasks);
	}
	return fewest;
}

static const struct cl_node *
host_of(const struct measure *measure, const struct kueue_domain *leaf)
{
	return measure->tree->has_hosts ? cl_node_at(measure->kueue->ledger,
	                                             measure->tree->nodes.at[leaf->nodes.first])
	                                : NULL;
}

static const struct cl_taint *
barring_taint(const struct cl_node *host, const struct kueue_ask *ask)
{
	return CL_FIND(taint, host->taints,
	               taint->effect != CL_PREFER_NO_SCHEDULE &&
	                       !cl_tolerates(ask->workers->constraints->tolerate, taint) &&
	                       !cl_tolerates(ask->flavor->tolerate, taint));
}

static bool
is_selected(const struct cl_node *host, const struct kueue_ask *ask)
{
	cl_selectors require = ask->workers->constraints->require;
	struct cl_subject subject = cl_node_subject(host);

	return !require.count || CL_ANY(selector, require, cl_selects(*selector, &subject));
}

static void
count_leaf(struct measure *measure, struct kueue_domain *leaf, const struct kueue_ask *ask)
{
	const struct cl_node *host = host_of(measure, leaf);

	if (host && (barring_taint(host, ask) || !is_selected(host, ask)))
		return;
	leaf->pods[0] = leaf->pods[1] = tasks_in(measure, leaf, ask->workers->request, NULL);
	leaf->leaders = ask->leader && tasks_in(measure, leaf, ask->leader->request, NULL);
	if (leaf->leaders)
		leaf->pods[1] =
			tasks_in(measure, leaf, ask->workers->request, ask->leader->request);
}

/* The leader goes to the child where it costs least. */
static void
count_parent(const struct kueue_tree *tree, struct kueue_domain *parent, bool has_leader,
             int32_t inner)
{
	int64_t pods_lost = INT64_MAX, slices_lost = INT64_MAX;

	for (cl_id i = parent->children.first; i < parent->children.end; i++) {
		const struct kueue_domain *child = &tree->domains.at[i];
		int64_t pods = child->pods[0] / inner * inner;

		parent->pods[0] += pods;
		parent->slices[0] += child->slices[0];
		parent->leaders |= child->leaders;
		if (has_leader && !child->leaders)
			continue;
		pods_lost = CL_MIN(pods_lost, pods - child->pods[1] / inner * inner);
		slices_lost = CL_MIN(slices_lost, child->slices[0] - child->slices[1]);
	}
	parent->pods[1] = CL_MAX(parent->pods[0] - pods_lost, 0);
	parent->slices[1] = CL_MAX(parent->slices[0] - slices_lost, 0);
}

void
kueue_count_room(struct kueue *kueue, struct kueue_tree *tree, const struct kueue_ask *ask)
{
	struct measure measure = { .kueue = kueue, .tree = tree, .empty = ask->empty };
	struct kueue_shape shape = kueue_shape_of(ask);

	for (size_t level = tree->levels.count; level--;) {
		int32_t inner = kueue_inner_slice(ask, level + 1);

		for (cl_id i = tree->levels.at[level].first; i < tree->levels.at[level].end; i++) {
			struct kueue_domain *domain = &tree->domains.at[i];

			*domain = (struct kueue_domain){ .children = domain->children,
				                         .nodes = domain->nodes };
			if (level + 1 == tree->levels.count)
				count_leaf(&measure, domain, ask);
			else
				count_parent(tree, domain, ask->leader, inner);
			for (size_t led = 0; level == shape.slice_level && led < 2; led++)
				domain->slices[led] = domain->pods[led] / shape.slice;
		}
	}
}

bool
kueue_seat_is_free(struct kueue *kueue, const struct cl_flavor *flavor, const struct cl_seat *seat)
{
	const struct kueue_tree *tree = kueue_tree_of(kueue, flavor);
	struct measure measure = { .kueue = kueue, .tree = tree, .ignores_pods = true };

	return tree->leaf_of[seat->node] != CL_NONE &&
	       tasks_in(&measure, &tree->domains.at[tree->leaf_of[seat->node]], seat->request,
	                NULL) >= seat->tasks;
}

const struct cl_selector *
kueue_seat_nodes(const struct kueue *kueue, const struct cl_flavor *flavor,
                 const struct cl_seat *seat)
{
	const struct cl_selector *all = NULL;

	for (size_t i = has_hosts(flavor) ? flavor->levels.count - 1 : 0; i < flavor->levels.count;
	     i++) {
		cl_sym key = flavor->levels.at[i];
		cl_sym value = cl_label_value(cl_node_at(kueue->ledger, seat->node)->labels, key);
		struct cl_requirement same = { .key = key,
			                       .values = cl_syms_with((cl_syms){ 0 }, value) };

		all = cl_selector_both(all, cl_selector_share(&same, 1));
	}
	return all;
}

/* Why the leaf takes no task, or 0. */
static cl_sym
exclusion_of(struct measure *measure, const struct kueue_domain *leaf, const struct kueue_ask *ask)
{
	const struct cl_node *host = host_of(measure, leaf);
	const struct cl_taint *taint = host ? barring_taint(host, ask) : NULL;
	struct cl_text text = { 0 };

	if (taint) {
		cl_text_taint(&text, taint);
		cl_sym words = cl_internf("taint \"%s\"", text.at);

		cl_text_free(&text);
		return words;
	}
	if (host && !is_selected(host, ask))
		return cl_intern("nodeSelector");
	return tasks_in(measure, leaf, ask->workers->request, NULL)
	               ? 0
	               : cl_internf("resource \"%s\"", cl_resource_name(measure->scarcest));
}

static int
by_name(const void *a, const void *b)
{
	return strcmp(cl_name(*(const cl_sym *)a), cl_name(*(const cl_sym *)b));
}

static void
say_exclusions(struct cl_text *text, struct measure *measure, const struct kueue_ask *ask)
{
	struct kueue_range leaves = measure->tree->levels.at[measure->tree->levels.count - 1];
	cl_sym_vec all = { 0 };

	for (cl_id i = leaves.first; i < leaves.end; i++) {
		cl_sym words = exclusion_of(measure, &measure->tree->domains.at[i], ask);

		if (words)
			CL_PUSH(all, words);
	}
	CL_SORT(all, by_name);
	if (all.count)
		cl_text_printf(text, ". Total nodes: %u; excluded: ", leaves.end - leaves.first);
	for (size_t i = 0, first = 0; i < all.count; i++)
		if (i + 1 == all.count || all.at[i + 1] != all.at[i]) {
			cl_text_printf(text, "%s%s: %zu", first ? ", " : "", cl_name(all.at[i]),
			               i + 1 - first);
			first = i + 1;
		}
	free(all.at);
}

/* For each layer of slices, how many fit in the roomiest domain of the level. */
static void
say_layers(struct cl_text *text, const struct kueue_tree *tree, const struct kueue_ask *ask,
           size_t level)
{
	const struct kueue_domain *all = tree->domains.at,
				  *best = &all[tree->levels.at[level].first];

	for (cl_id i = tree->levels.at[level].first; i < tree->levels.at[level].end; i++)
		if (all[i].slices[0] > best->slices[0])
			best = &all[i];
	cl_text_puts(text, "doesn't allow to fit");
	CL_EACH (layer, ask->workers->lifecycle->pod_set.slices) {
		struct kueue_range range = tree->levels.at[level_of(ask->flavor, layer->within)];
		long long fit = 0;

		for (cl_id i = range.first; i < range.end; i++)
			if (all[i].nodes.first >= best->nodes.first &&
			    all[i].nodes.end <= best->nodes.end)
				fit += all[i].pods[0] / layer->tasks;
		cl_text_printf(text, "; %lld/%d slice(s) fit on level %s", fit,
		               ask->count / layer->tasks, cl_name(layer->within));
	}
}

void
kueue_say_no_room(struct cl_text *text, struct kueue *kueue, const struct kueue_tree *tree,
                  const struct kueue_ask *ask, size_t level, int64_t fit)
{
	int32_t slice = kueue_shape_of(ask).slice;
	const char *unit = slice > 1 ? "slice" : "pod";

	if (!tree->nodes.count) {
		cl_text_printf(text, "no topology domains at level: %s",
		               cl_name(ask->flavor->levels.at[level]));
		return;
	}
	cl_text_printf(text, "topology \"%s\" ", cl_name(ask->flavor->topology));
	if (ask->workers->lifecycle->pod_set.slices.count > 1)
		say_layers(text, tree, ask, level);
	else if (fit)
		cl_text_printf(text, "allows to fit only %lld out of %d %s(s)", (long long)fit,
		               ask->count / slice, unit);
	else
		cl_text_printf(text, "doesn't allow to fit any of %d %s(s)", ask->count / slice,
		               unit);
	say_exclusions(text, &(struct measure){ .kueue = kueue, .tree = tree, .empty = ask->empty },
	               ask);
}
