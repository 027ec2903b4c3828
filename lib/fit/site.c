/* From knobs and findings to records. */
#include "fit/fitting.h"

/* By the knob's value + 2, so that 0 is EASY. Those after 4 are not among its rungs. */
static const char *const depths[] = { NULL, "0", "1", "2", "4", "3", "8", "20", "all" };
static const char *const half_lives[] = { " --half-life 1d", "", " --half-life 30d" };

static const struct cl_knob native_knobs[] = {
	[CL_FIT_SIZE] = { CL_RUNGS(-300, -30, 0, 30, 300), .is_weight = true },
	[CL_FIT_SHORT] = { CL_RUNGS(0, 20, 200), .is_weight = true },
	[CL_FIT_FAIR] = { CL_RUNGS(0, 20, 200), .is_weight = true },
	[CL_FIT_HALF_LIFE] = { CL_RUNGS(-1, 0, 1), .needs = 1 + CL_FIT_FAIR },
	[CL_FIT_DEPTH] = { .rungs = CL_RUNGS(-2, -1, 0, 1, 2) },
	[CL_FIT_FILL] = { .rungs = CL_RUNGS(0, 1) },
};

void
cl_fit_knobs(struct cl_fitting *fit)
{
	const struct cl_model *model = fit->log.model;

	if (model->cluster.cycle)
		return;
	if (cl_has_settings(fit->scheduler))
		cl_settings_knobs(model, true, fit->search.knobs);
	if (fit->scheduler->emulated)
		return;
	memcpy(fit->search.knobs, native_knobs, sizeof(native_knobs));
	if (model->tenants.count < 2)
		fit->search.knobs[CL_FIT_FAIR] = (struct cl_knob){ 0 };
}

static void
text_order(struct cl_text *text, const struct cl_fitting *fit, const struct cl_variant *site)
{
	long long size = site->knobs[CL_FIT_SIZE];
	struct cl_text points = { 0 };

	if (size)
		cl_text_printf(text, " --%s %lld", size > 0 ? "size" : "small", llabs(size));
	if (site->knobs[CL_FIT_SHORT])
		cl_text_printf(text, " --short %lld", (long long)site->knobs[CL_FIT_SHORT]);
	if (site->knobs[CL_FIT_FAIR])
		cl_text_printf(text, " --fair-share %lld%s", (long long)site->knobs[CL_FIT_FAIR],
		               half_lives[site->knobs[CL_FIT_HALF_LIFE] + 1]);
	CL_EACH (id, site->findings) {
		const struct cl_site_finding *found = &fit->findings.at[*id];

		if (found->topic != CL_FIT_POINTS)
			continue;
		cl_text_clear(&points);
		cl_text_printf(&points, "%lld:", (long long)found->amount);
		cl_text_selector(&points, found->jobs);
		cl_text_puts(text, " --points ");
		cl_text_shell_word(text, points.at);
	}
	cl_text_free(&points);
}

cl_sym
cl_fitted_cycle(const struct cl_fitting *fit, const struct cl_variant *site)
{
	struct cl_text order = { 0 }, text = { 0 };

	if (fit->log.model->cluster.cycle)
		return fit->log.model->cluster.cycle;
	if (fit->scheduler->emulated)
		return cl_cycle_like(fit->scheduler);
	const char *depth = depths[site->knobs[CL_FIT_DEPTH] + 2];

	text_order(&order, fit, site);
	if (order.count)
		cl_text_printf(&text, "clprio --age 1%s | ", order.at);
	if (depth)
		cl_text_printf(&text, "clbackfill --depth %s%s", depth,
		               site->knobs[CL_FIT_FILL] ? " --fill shortest" : "");
	else
		cl_text_puts(&text, "clpack --bypass 0");
	cl_sym cycle = cl_intern(text.at);

	CL_FREE_ALL(order.at, text.at);
	return cycle;
}

/* The first of fit-STEM-1 and so on that is free. */
static cl_sym
new_name(const struct cl_model *model, enum cl_kind kind, const char *stem)
{
	for (size_t number = 1;; number++) {
		cl_sym name = cl_internf("fit-%s-%zu", stem, number);

		if (cl_model_find(model, kind, name) == CL_NONE)
			return name;
	}
}

/* One node grows. A job could not use a part of another, so several get copies beside them. */
static cl_sym
enlarge(struct cl_model *model, const struct cl_log_pool *pool, cl_qty capacity)
{
	struct cl_node *only = &model->nodes.at[pool->nodes.at[0]];
	cl_sym first = 0;

	if (pool->nodes.count == 1) {
		cl_amounts old = only->capacity;

		CL_EACH (amount, old)
			only->capacity = cl_amounts_with(
				only->capacity, amount->resource,
				(cl_qty)CL_MIN((cl_sum)amount->value * capacity / pool->capacity,
			                       INT64_MAX / 2));
		return only->name;
	}
	for (cl_qty have = pool->capacity, i = 0; have < capacity; i++) {
		cl_id like = pool->nodes.at[(size_t)i % pool->nodes.count];
		struct cl_node copy = model->nodes.at[like];

		copy.name = new_name(model, CL_KIND_NODE, cl_name(copy.name));
		first = first ? first : copy.name;
		have += cl_node_amount(model, like, pool->resource);
		cl_model_add_node(model, &copy);
	}
	return first;
}

/* Jobs that run go on, and no other starts. */
static cl_sym
add_stop(struct cl_model *model, const struct cl_reservation *span)
{
	const struct cl_selector *nodes = span->nodes ? span->nodes : cl_selector_share(NULL, 0);
	struct cl_event stop = { new_name(model, CL_KIND_EVENT, "stop"), span->when.start,
		                 CL_CORDON_NODES, nodes, NULL };
	struct cl_event restart = { new_name(model, CL_KIND_EVENT, "restart"), span->when.end,
		                    CL_RESTORE_NODES, nodes, NULL };

	cl_model_add(model, CL_KIND_EVENT, &stop);
	cl_model_add(model, CL_KIND_EVENT, &restart);
	return stop.name;
}

static cl_sym
add_finding(const struct cl_fitting *fit, struct cl_site_finding found, struct cl_model *model)
{
	static const char *const stems[CL_FIT_TOPICS] = {
		[CL_FIT_OUTAGE] = "outage", [CL_FIT_PARTIAL] = "idle", [CL_FIT_HOURS] = "hours",
		[CL_FIT_CAP] = "cap",       [CL_FIT_HABIT] = "habit",
	};

	if (found.topic == CL_FIT_LARGER)
		return enlarge(model, &fit->log.pools.at[found.pool], found.amount);
	if (found.topic == CL_FIT_DELAY)
		model->cluster.start_delay = found.amount;
	if (!stems[found.topic])
		return 0;
	if (found.is_sudden)
		return add_stop(model, &found.reservation);
	if (found.limit.name) {
		found.limit.name = new_name(model, CL_KIND_LIMIT, stems[found.topic]);
		cl_model_add(model, CL_KIND_LIMIT, &found.limit);
		return found.limit.name;
	}
	found.reservation.name = new_name(model, CL_KIND_RESERVATION, stems[found.topic]);
	cl_model_add(model, CL_KIND_RESERVATION, &found.reservation);
	return found.reservation.name;
}

int
cl_write_site(const struct cl_fitting *fit, const struct cl_variant *site, struct cl_model *model,
              cl_sym_vec *names, cl_sym_vec *settings, struct cl_error *err)
{
	model->cluster.cycle = cl_fitted_cycle(fit, site);
	if (cl_has_settings(fit->scheduler) && cl_apply_settings(site, model, settings, err) < 0)
		return -1;
	CL_EACH (id, site->findings) {
		cl_sym name = add_finding(fit, fit->findings.at[*id], model);

		if (names)
			CL_PUSH(*names, name);
	}
	return 0;
}
