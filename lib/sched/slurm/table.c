#include "sched/slurm/table.h"

#include "sched/slurm/licenses.h"
#include "sched/slurm/reservation.h"

static cl_time
round_down(const struct cl_slurm *slurm, cl_time time)
{
	cl_time step = slurm->config->tuning.resolution;

	return time == CL_FOREVER ? time : time - (time % step + step) % step;
}

static cl_time
round_up(const struct cl_slurm *slurm, cl_time time)
{
	return round_down(slurm, cl_after(time, slurm->config->tuning.resolution - 1));
}

void
cl_slurm_table_close(struct cl_slurm_table *table)
{
	CL_EACH (slot, table->slots)
		free(slot->nodes);
	CL_VEC_FREE(table->slots);
}

struct cl_span
cl_slurm_slot_time(const struct cl_slurm *slurm, cl_time start, cl_time length)
{
	cl_time end = cl_after(start, length);

	return (struct cl_span){ round_down(slurm, start), slurm->config->tuning.version >= 2411
		                                                   ? round_up(slurm, end)
		                                                   : round_down(slurm, end) };
}

/* The index of the first slot that ends after that time; past the window, the count. */
static size_t
slot_at(struct cl_slurm_table *table, cl_time time)
{
	const struct cl_slurm_slot *slots = table->slots.at;
	size_t i = table->last < table->slots.count && slots[table->last].when.start <= time
	                   ? table->last
	                   : 0;

	while (i < table->slots.count && slots[i].when.end <= time)
		i++;
	return table->last = i;
}

/* The index of the slot that starts at that time, made if need be; past the window, the count. */
static size_t
split_at(struct cl_slurm_table *table, cl_time time)
{
	size_t i = slot_at(table, time);

	if (i == table->slots.count || table->slots.at[i].when.start >= time)
		return i;

	struct cl_slurm_slot slot = table->slots.at[i];

	CL_PUSH(table->slots, slot);
	memmove(&table->slots.at[i + 1], &table->slots.at[i],
	        (table->slots.count - 1 - i) * sizeof(slot));
	table->slots.at[i].when.end = table->slots.at[i + 1].when.start = time;
	table->slots.at[i + 1].nodes = cl_slurm_nodes(table->slurm, slot.nodes);
	table->records++;
	return i + 1;
}

static void
reserve_licenses(struct cl_slurm_table *table, const struct cl_reservation *reservation)
{
	struct cl_span when = cl_slurm_flagged(reservation, "FLEX")
	                              ? (struct cl_span){ 0, CL_FOREVER }
	                              : cl_occurrence(reservation, table->slurm->ledger->now);
	size_t first = split_at(table, round_down(table->slurm, CL_MAX(when.start, 0)));

	for (size_t i = first, end = split_at(table, round_up(table->slurm, when.end)); i < end;
	     i++)
		table->slots.at[i].stock =
			cl_slurm_reserve_stock(table->slurm, table->slots.at[i].stock, reservation);
}

struct cl_slurm_table
cl_slurm_table_open(struct cl_slurm *slurm, cl_time window)
{
	struct cl_slurm_table table = { .slurm = slurm, .records = 1 };
	cl_time now = slurm->ledger->now;

	CL_PUSH(table.slots,
	        (struct cl_slurm_slot){ { round_down(slurm, now), round_down(slurm, now + window) },
	                                cl_slurm_nodes(slurm, slurm->open),
	                                { 0 } });
	if (!slurm->config->tuning.plans_licenses)
		return table;
	table.slots.at[0].stock = cl_slurm_full_stock(slurm);
	CL_EACH (reservation, slurm->ledger->model->reservations)
		if (reservation->charges.count)
			reserve_licenses(&table, reservation);
	return table;
}

/* Slurm joins only the first two neighbours that have become alike, and later tries see that. */
static void
join_first_pair(struct cl_slurm_table *table, size_t from, size_t end)
{
	struct cl_slurm_slot *slots = table->slots.at;

	for (size_t i = from; i < end && i + 1 < table->slots.count; i++) {
		if (slots[i].stock.at != slots[i + 1].stock.at ||
		    memcmp(slots[i].nodes, slots[i + 1].nodes,
		           table->slurm->ledger->words * sizeof(uint64_t)) != 0)
			continue;
		slots[i].when.end = slots[i + 1].when.end;
		free(slots[i + 1].nodes);
		memmove(&slots[i + 1], &slots[i + 2],
		        (--table->slots.count - 1 - i) * sizeof(*slots));
		return;
	}
}

void
cl_slurm_keep(struct cl_slurm_table *table, cl_id job, const uint64_t *nodes, struct cl_span when)
{
	size_t first = split_at(table, when.start);
	size_t end = split_at(
		table, CL_MAX(when.end, when.start + table->slurm->config->tuning.resolution));

	for (struct cl_slurm_slot *slot = table->slots.at + first; slot < table->slots.at + end;
	     slot++) {
		cl_bits_remove(slot->nodes, nodes, table->slurm->ledger->words);
		slot->stock = cl_slurm_take_stock(table->slurm, slot->stock, job);
	}
	join_first_pair(table, first - CL_MIN(first, 2), end);
}

bool
cl_slurm_any_kept(struct cl_slurm_table *table, cl_id job, const uint64_t *nodes,
                  struct cl_span when)
{
	for (size_t i = slot_at(table, when.start);
	     i < table->slots.count && cl_overlap(table->slots.at[i].when, when); i++)
		if (!cl_slurm_within(table->slurm, nodes, table->slots.at[i].nodes) ||
		    !cl_slurm_in_stock(table->slurm, table->slots.at[i].stock, job))
			return true;
	return false;
}

cl_time
cl_slurm_out_of_stock(const struct cl_slurm_table *table, cl_id job, struct cl_span when)
{
	if (!table->slots.at[0].stock.count)
		return CL_UNSET;

	const struct cl_slurm_slot *lacking =
		CL_FIND(slot, table->slots,
	                slot->when.end > when.start && slot->when.start <= when.end &&
	                        !cl_slurm_in_stock(table->slurm, slot->stock, job));

	return lacking ? lacking->when.end : CL_UNSET;
}

/* Slurm also counts a slot that starts at the very instant when the job would end. */
void
cl_slurm_drop_kept(struct cl_slurm_table *table, struct cl_span when, uint64_t *nodes)
{
	size_t words = table->slurm->ledger->words;
	const struct cl_slurm_slot *first = table->slots.at + slot_at(table, when.start),
				   *end = first;

	while (end < table->slots.at + table->slots.count && end->when.start <= when.end)
		end++;
	for (size_t word = 0; word < words; word++) {
		uint64_t left = nodes[word];

		for (const struct cl_slurm_slot *slot = first; slot < end; slot++)
			left &= slot->nodes[word];
		nodes[word] = left;
	}
}

/* Whether the slot after this one has an offered node that this one keeps. */
static bool
gains_a_node(const struct cl_slurm_slot *slot, const uint64_t *offered, size_t words)
{
	for (size_t i = 0; i < words; i++)
		if (offered[i] & slot[1].nodes[i] & ~slot->nodes[i])
			return true;
	return false;
}

cl_time
cl_slurm_next_try(struct cl_slurm_table *table, const uint64_t *offered, struct cl_span when)
{
	size_t count = table->slots.count;

	for (size_t i = slot_at(table, when.start); i + 1 < count; i++) {
		const struct cl_slurm_slot *slot = &table->slots.at[i];

		if (gains_a_node(slot, offered, table->slurm->ledger->words))
			return slot->when.end;
		if (slot->when.start > when.end)
			return i + 2 < count && table->slurm->config->tuning.version >= 2411
			               ? slot[1].when.end
			               : CL_FOREVER;
	}
	return CL_FOREVER;
}

cl_time
cl_slurm_after_reservation(const struct cl_slurm_table *table, cl_time from)
{
	cl_time end = cl_slurm_next_reservation_end(table->slurm, from);

	end = cl_after(round_up(table->slurm, end), CL_SECOND);
	return end < table->slots.at[table->slots.count - 1].when.end ? end : CL_FOREVER;
}
