#include "import/slurm/keys.h"
#include "import/slurm/reservations.h"

enum { MAX_CHOICES = 256, MAX_NESTING = 16 };

/* A node must match one. Empty only while it is being built. */
typedef CL_VEC(const struct cl_selector *) choices;

void
slurm_select_one(struct cl_text *text, const char *key, cl_sym value)
{
	if (text->count > 0)
		cl_text_putc(text, ',');
	cl_text_selector_word(text, key);
	if (value) {
		cl_text_putc(text, '=');
		cl_text_selector_word(text, cl_name(value));
	}
}

void
slurm_select(struct cl_text *text, const char *key, bool in, const slurm_names *names)
{
	if (names->count == 0)
		return;
	slurm_select_one(text, key, 0);
	for (size_t i = 0; i < names->count; i++) {
		cl_text_puts(text, i > 0 ? "," : in ? " in (" : " notin (");
		cl_text_selector_word(text, cl_name(names->at[i]));
	}
	cl_text_putc(text, ')');
}

static const struct cl_selector *
having(cl_sym label)
{
	struct cl_requirement exists = { .key = label, .op = CL_EXISTS };

	return cl_selector_share(&exists, 1);
}

/* Leaves in first what both allow. */
static bool
combine(choices *first, const choices *second)
{
	choices both = { 0 };

	if (first->count * second->count > MAX_CHOICES)
		return false;
	CL_EACH (one, *first)
		CL_EACH (other, *second)
			CL_PUSH(both, cl_selector_both(*one, *other));
	free(first->at);
	*first = both;
	return true;
}

struct expression {
	const char *at;
	int depth;
	bool is_loose; /* it has a part that no selector can say */
};

static bool read_features(struct expression *, choices *);

static bool
read_operand(struct expression *text, choices *out)
{
	size_t size = strcspn(text->at, "&|,()[]*");
	char open = *text->at;

	if (size > 0) {
		CL_PUSH(*out, having(cl_slurm_label("feature",
		                                    cl_name(cl_intern_bytes(text->at, size)))));
		text->at += size;
	} else {
		if ((open != '(' && open != '[') || ++text->depth > MAX_NESTING)
			return false;
		text->at++;
		if (!read_features(text, out) || *text->at != (open == '(' ? ')' : ']'))
			return false;
		text->at++;
		text->depth--;
		text->is_loose |= open == '[';
	}
	if (*text->at == '*') {
		text->is_loose = true;
		text->at += 1 + strspn(text->at + 1, "0123456789");
	}
	return true;
}

/* Slurm reads "&" and "|" from left to right. Counted features are on different nodes. */
static bool
read_features(struct expression *text, choices *out)
{
	bool good = read_operand(text, out);

	while (good && *text->at && strchr("&|,", *text->at)) {
		bool either = *text->at++ == '|' || (text->is_loose && text->depth > 0);
		choices next = { 0 };

		good = read_operand(text, &next) && (either || combine(out, &next));
		for (size_t i = 0; either && i < next.count; i++)
			CL_PUSH(*out, next.at[i]);
		good = good && out->count <= MAX_CHOICES;
		CL_VEC_FREE(next);
	}
	return good;
}

static bool
parse_features(struct slurm_request *request, const char *features, choices *out)
{
	struct expression text = { .at = features };

	if (!read_features(&text, out) || *text.at)
		return false;
	if (text.is_loose && (request->nodes > 1 || request->tasks > 1))
		slurm_unmodelled(request, "Features=%s: each node is judged by itself", features);
	return true;
}

/* Whether the partition's limits on time and nodes let the job in. */
static bool
partition_admits(const struct cl_model *model, cl_sym partition,
                 const struct slurm_request *request)
{
	const char *time = cl_slurm_setting(model, "partition", partition, "MaxTime");
	const char *nodes = cl_slurm_setting(model, "partition", partition, "MaxNodes");

	return (!time || (double)request->time_limit <= cl_slurm_number(time, 0) * CL_SECOND) &&
	       (!nodes || (double)request->nodes <= cl_slurm_number(nodes, 0));
}

/* The partitions that admit the job, or else the first that it names. */
static cl_sym
choose_partitions(struct slurm_request_builder *builder, struct slurm_request *request,
                  choices *out)
{
	const char *list = request->partitions;
	cl_sym first = slurm_next_item(&list, ",");
	slurm_names chosen = { 0 };
	struct cl_text all = { 0 };

	SLURM_EACH_ITEM (name, list && *list ? request->partitions : NULL)
		if (partition_admits(builder->model, cl_intern(name), request))
			CL_PUSH(chosen, cl_intern(name));
	if (chosen.count == 0 && first)
		CL_PUSH(chosen, first);
	CL_EACH (name, chosen) {
		cl_sym label = cl_slurm_label("partition", cl_name(*name));

		cl_text_printf(&all, "%s%s", all.count ? "," : "", cl_name(*name));
		if (cl_map_get(&builder->node_labels, label))
			CL_PUSH(*out, having(label));
	}
	if (first && out->count == 0 && !builder->model->cluster.inferred)
		slurm_unmodelled(request, "the nodes of partition %s are not in the input", all.at);
	if (chosen.count > 1) {
		slurm_label(&request->slurm, "partitions", "%s", all.at);
		slurm_unmodelled(request,
		                 "Partition=%s: only the limits of the first apply, and its nodes "
		                 "may come from several",
		                 all.at);
	}
	first = chosen.count ? chosen.at[0] : 0;
	CL_VEC_FREE(chosen);
	cl_text_free(&all);
	return first;
}

static bool
select_hosts(struct slurm_request *request, struct cl_text *text)
{
	slurm_names required = { 0 }, excluded = { 0 };
	bool good = slurm_hosts(request->required, &required) &&
	            slurm_hosts(request->excluded, &excluded);

	if ((int64_t)required.count >= request->nodes)
		slurm_select(text, "@name", true, &required);
	else if (required.count > 0)
		slurm_unmodelled(request, "ReqNodeList=%s, which names only some of its nodes",
		                 request->required);
	slurm_select(text, "@name", false, &excluded);
	CL_VEC_FREE(required);
	CL_VEC_FREE(excluded);
	return good;
}

/* Turns a request for a no_consume GRES into the need for a node that has as much. */
static void
select_unconsumed(const struct slurm_request_builder *builder, struct slurm_request *request,
                  struct cl_text *text)
{
	cl_amounts asked = request->total;

	CL_EACH (amount, asked) {
		if (amount->resource <= CL_MEMORY)
			continue;

		cl_sym label = cl_slurm_label("no_consume", cl_resource_name(amount->resource));

		if (!cl_map_get(&builder->node_labels, label))
			continue;
		if (CL_ANY(node, builder->model->nodes,
		           cl_amount_or(node->capacity, amount->resource, 0) > 0)) {
			slurm_unmodelled(request,
			                 "%s is no_consume on only some nodes, which are not tried",
			                 cl_resource_name(amount->resource));
			continue;
		}
		slurm_select_one(text, cl_name(label), 0);
		cl_text_printf(text, ">%lld",
		               (long long)CL_MAX(amount->value / CL_UNIT / request->nodes - 1, 0));
		request->total = cl_amounts_with(request->total, amount->resource, CL_UNSET);
		request->per_node = cl_amounts_with(request->per_node, amount->resource, CL_UNSET);
	}
}

/* What holds in every partition and with every choice of features. */
static bool
common_selector(struct slurm_request_builder *builder, struct slurm_request *request, choices *out)
{
	const struct cl_selector *selector = NULL;
	struct cl_text text = { 0 };
	struct cl_error unused;
	bool good = select_hosts(request, &text);

	select_unconsumed(builder, request, &text);
	if (request->reservation &&
	    slurm_reservation_confines(builder->model, request->reservation)) {
		cl_sym label = cl_slurm_label("reservation", cl_name(request->reservation));

		if (cl_map_get(&builder->node_labels, label))
			slurm_select_one(&text, cl_name(label), 0);
		else if (!request->is_allocated)
			slurm_unmodelled(request,
			                 "the nodes of reservation %s are not in the input",
			                 cl_name(request->reservation));
	}
	good = good && (text.count == 0 || cl_selector_parse(text.at, &selector, &unused) == 0);
	CL_PUSH(*out, selector);
	cl_text_free(&text);
	return good;
}

static bool
set_preference(struct slurm_request *request, struct cl_constraints *constraints)
{
	CL_VEC(struct cl_affinity) prefer = { 0 };
	choices liked = { 0 };
	bool good = parse_features(request, request->prefer, &liked);

	CL_EACH (selector, liked)
		CL_PUSH(prefer, (struct cl_affinity){ .match = *selector, .weight = 1 });
	constraints->prefer = (cl_affinities)CL_SHARED(prefer);
	CL_VEC_FREE(prefer);
	CL_VEC_FREE(liked);
	return good;
}

bool
slurm_constrain(struct slurm_request_builder *builder, struct slurm_request *request,
                struct cl_constraints *constraints, cl_sym *partition)
{
	choices all = { 0 }, features = { 0 }, common = { 0 };
	bool known = !builder->model->cluster.inferred; /* else its features are not */
	bool good = common_selector(builder, request, &common);

	*partition = choose_partitions(builder, request, &all);
	if (all.count == 0)
		CL_PUSH(all, NULL);
	if (good && known && request->features)
		good = parse_features(request, request->features, &features) &&
		       combine(&all, &features);
	good = good && combine(&all, &common);
	if (good && known && request->prefer)
		good = set_preference(request, constraints);
	if (good && all.count > 0 && all.at[0] && constraints->require.count == 0)
		constraints->require = (cl_selectors)CL_SHARED(all);
	CL_FREE_ALL(all.at, features.at, common.at);
	return good;
}
