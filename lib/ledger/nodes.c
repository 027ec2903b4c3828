#include "ledger/nodes.h"

#include "base/map.h"
#include "ledger/private.h"

/* With more domains than this, walking a domain's few nodes beats a pass over a bitset. */
enum { MOST_DOMAINS_WITH_BITS = 64 };

struct cl_node_sets {
	CL_VEC(const struct cl_node_set *) all;
	struct cl_map by_hash;    /* to an index in all, plus 1; a collision takes the next key */
	struct cl_map remembered; /* to an index in all, plus 1 */
	CL_VEC(const struct cl_domains *) domains;
	struct cl_arena arena;
};

void
cl_node_sets_reset(cl_ledger *ledger)
{
	if (!ledger->sets)
		ledger->sets = cl_calloc(1, sizeof(*ledger->sets));
	ledger->node_summary.present = NULL;
	ledger->sets->all.count = ledger->sets->domains.count = 0;
	cl_map_free(&ledger->sets->by_hash);
	cl_map_free(&ledger->sets->remembered);
	cl_arena_reset(&ledger->sets->arena);
}

void
cl_node_sets_close(cl_ledger *ledger)
{
	cl_node_sets_reset(ledger);
	cl_arena_free(&ledger->sets->arena);
	CL_FREE_ALL(ledger->sets->all.at, ledger->sets->domains.at, ledger->sets);
}

uint64_t *
cl_no_nodes(const cl_ledger *ledger)
{
	return cl_calloc(ledger->words + 1, sizeof(uint64_t));
}

const struct cl_node_set *
cl_node_set_share(cl_ledger *ledger, const uint64_t *bits)
{
	struct cl_node_sets *sets = ledger->sets;
	size_t size = ledger->words * sizeof(*bits);
	uint64_t key = cl_hash(bits, size) >> 1, *slot;

	for (; *(slot = cl_map_put(&sets->by_hash, key)); key++)
		if (memcmp(sets->all.at[*slot - 1]->bits, bits, size) == 0)
			return sets->all.at[*slot - 1];
	struct cl_node_set *set = cl_arena_alloc(&sets->arena, sizeof(*set) + size);

	set->id = (cl_id)sets->all.count;
	set->count = cl_bit_count(bits, ledger->words);
	memcpy(set->bits, bits, size);
	CL_PUSH(sets->all, set);
	*slot = sets->all.count;
	return set;
}

static uint64_t
memory_key(enum cl_set_topic topic, uint64_t key)
{
	return key * CL_SET_TOPICS + topic;
}

const struct cl_node_set *
cl_node_set_recall(const cl_ledger *ledger, enum cl_set_topic topic, uint64_t key)
{
	const uint64_t *slot = cl_map_get(&ledger->sets->remembered, memory_key(topic, key));

	return CL_CACHING && slot ? ledger->sets->all.at[*slot - 1] : NULL;
}

const struct cl_node_set *
cl_node_set_remember(cl_ledger *ledger, enum cl_set_topic topic, uint64_t key, uint64_t *bits)
{
	const struct cl_node_set *set = cl_node_set_share(ledger, bits);

	*cl_map_put(&ledger->sets->remembered, memory_key(topic, key)) = set->id + 1;
	free(bits);
	return set;
}

const struct cl_node_set *
cl_nodes_matching(cl_ledger *ledger, const struct cl_selector *selector)
{
	const struct cl_node_set *known =
		cl_node_set_recall(ledger, CL_SET_MATCHING, (uintptr_t)selector);

	if (known)
		return known;
	uint64_t *bits = cl_no_nodes(ledger);

	for (cl_id id = 0; id < ledger->node_count; id++) {
		struct cl_subject subject = cl_node_subject(cl_node_at(ledger, id));

		if (!cl_node_at(ledger, id)->removed && cl_selects(selector, &subject))
			cl_bit_set(bits, id);
	}
	return cl_node_set_remember(ledger, CL_SET_MATCHING, (uintptr_t)selector, bits);
}

/* Sizes are rounded up so that whatever comes next in the arena is aligned. */
static void *
array_of(cl_ledger *ledger, size_t count, size_t size)
{
	return cl_arena_alloc(&ledger->sets->arena, (count * size + 16) / 16 * 16);
}

static void
number_domains(cl_ledger *ledger, struct cl_domains *domains)
{
	struct cl_map numbers = { 0 };
	uint64_t *labelled = cl_no_nodes(ledger);
	bool is_label = domains->key && !cl_is_pseudo_label(domains->key);
	cl_id domain = CL_NONE;

	for (cl_id id = 0; id < ledger->node_count; id++) {
		const struct cl_node *node = cl_node_at(ledger, id);
		cl_sym value = is_label ? cl_label_value(node->labels, domains->key) : node->name;

		if (!is_label && domains->key) {
			struct cl_subject subject = cl_node_subject(node);

			value = cl_subject_value(&subject, domains->key);
		}
		domains->of[id] = CL_NONE;
		if (!value || node->removed)
			continue;
		/* No two nodes have one name, and neighbours mostly share their other values. */
		if (!domains->key) {
			domain = (cl_id)domains->count++;
		} else if (domain == CL_NONE || value != domains->values[domain]) {
			uint64_t *number = cl_map_put(&numbers, value);

			*number = *number ? *number : ++domains->count;
			domain = (cl_id)(*number - 1);
		}
		domains->values[domain] = value;
		domains->of[id] = domain;
		cl_bit_set(labelled, id);
	}
	domains->labelled = cl_node_set_share(ledger, labelled);
	domains->single = domains->labelled->count == domains->count;
	free(labelled);
	cl_map_free(&numbers);
}

/* The end of the run of nodes that are in this one's domain. */
static cl_id
run_end(const cl_ledger *ledger, const cl_id *domain_of, cl_id node)
{
	cl_id end = node + 1;

	while (end < ledger->node_count && domain_of[end] == domain_of[node])
		end++;
	return end;
}

static void
list_members(cl_ledger *ledger, struct cl_domains *domains)
{
	const cl_id *of = domains->of;

	/* A counting sort, with the counts two places on so that they end up as the starts. */
	for (cl_id node = 0, end; node < ledger->node_count; node = end) {
		end = run_end(ledger, of, node);
		if (of[node] != CL_NONE)
			domains->first[of[node] + 2] += end - node;
	}
	for (size_t i = 2; i < domains->count + 2; i++)
		domains->first[i] += domains->first[i - 1];
	if (domains->count <= MOST_DOMAINS_WITH_BITS)
		domains->bits = array_of(ledger, domains->count, sizeof(*domains->bits));
	for (size_t i = 0; domains->bits && i < domains->count; i++)
		domains->bits[i] = array_of(ledger, ledger->words, sizeof(uint64_t));
	for (cl_id node = 0, end; node < ledger->node_count; node = end) {
		end = run_end(ledger, of, node);
		if (of[node] == CL_NONE)
			continue;
		cl_id *member = domains->nodes + domains->first[of[node] + 1];

		domains->first[of[node] + 1] += end - node;
		for (cl_id each = node; each < end; each++)
			*member++ = each;
		for (cl_id each = node; domains->bits && each < end; each++)
			cl_bit_set(domains->bits[of[node]], each);
	}
}

const struct cl_domains *
cl_domains_of(cl_ledger *ledger, cl_sym key)
{
	CL_EACH (known, ledger->sets->domains)
		if ((*known)->key == key)
			return *known;
	struct cl_domains *domains = array_of(ledger, 1, sizeof(*domains));

	domains->key = key;
	domains->of = array_of(ledger, ledger->node_count, sizeof(cl_id));
	domains->values = array_of(ledger, ledger->node_count, sizeof(cl_sym));
	domains->first = array_of(ledger, ledger->node_count + 2, sizeof(cl_id));
	domains->nodes = array_of(ledger, ledger->node_count, sizeof(cl_id));
	number_domains(ledger, domains);
	list_members(ledger, domains);
	CL_PUSH(ledger->sets->domains, domains);
	return domains;
}

void
cl_domain_add(const cl_ledger *ledger, const struct cl_domains *domains, cl_id domain,
              uint64_t *bits)
{
	if (domains->bits)
		cl_bits_or(bits, domains->bits[domain], ledger->words);
	else
		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			cl_bit_set(bits, domains->nodes[i]);
}

void
cl_domain_remove(const cl_ledger *ledger, const struct cl_domains *domains, cl_id domain,
                 uint64_t *bits)
{
	if (domains->bits)
		cl_bits_remove(bits, domains->bits[domain], ledger->words);
	else
		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			cl_bit_clear(bits, domains->nodes[i]);
}

static bool
domain_meets(const cl_ledger *ledger, const struct cl_domains *domains, cl_id domain,
             const uint64_t *bits)
{
	if (domains->bits)
		return cl_bits_meet(bits, domains->bits[domain], ledger->words);
	for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
		if (cl_bit(bits, domains->nodes[i]))
			return true;
	return false;
}

size_t
cl_domains_among(const cl_ledger *ledger, const struct cl_domains *domains, const uint64_t *bits)
{
	size_t count = 0;

	if (domains->single)
		return cl_bits_common(bits, domains->labelled->bits, ledger->words);
	for (cl_id domain = 0; domain < domains->count; domain++)
		count += domain_meets(ledger, domains, domain, bits);
	return count;
}

void
cl_recount_nodes(cl_ledger *ledger)
{
	struct cl_node_summary *node_summary = &ledger->node_summary;

	*node_summary = (struct cl_node_summary){ .present = cl_nodes_matching(ledger, NULL),
		                                  .last_ready = CL_UNSET };
	CL_EACH_BIT (id, node_summary->present->bits, ledger->words) {
		const struct cl_node *node = cl_node_at(ledger, id);

		node_summary->down |= node->down;
		node_summary->cordoned |= node->unschedulable;
		node_summary->has_images |= node->images.count > 0;
		node_summary->last_ready = CL_MAX(node_summary->last_ready, node->ready);
		CL_EACH (taint, node->taints)
			*(taint->effect == CL_PREFER_NO_SCHEDULE ? &node_summary->softly_tainted
			                                         : &node_summary->tainted) = true;
	}
}
