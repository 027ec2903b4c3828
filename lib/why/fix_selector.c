/* The near match for a node selector that no node meets. */
#include "base/json.h"
#include "why/remedy_builder.h"

static bool
any_holds(const struct cl_model *model, const struct cl_requirement *requirement)
{
	const struct cl_selector *selector = cl_selector_share(requirement, 1);

	return cl_selects_any(selector, model, CL_KIND_NODE) ||
	       CL_ANY(offer, model->offers,
	              cl_selects(selector, &(struct cl_subject){ .labels = offer->node.labels }));
}

/* Of one letter, every other is a near miss. */
static cl_sym
best_of(const struct cl_nearest *nearest)
{
	return nearest->best && nearest->distance < strlen(nearest->typed)
	               ? cl_intern(nearest->best)
	               : 0;
}

/* Either its key or one value is replaced, by the nearest with which some node matches. */
static bool
correct(const struct cl_model *model, struct cl_requirement *requirement)
{
	struct cl_nearest key = { .typed = cl_name(requirement->key) };

	CL_EACH (typed, requirement->values) {
		struct cl_nearest value = { .typed = cl_name(*typed) };

		CL_EACH (node, model->nodes)
			if (!node->removed && cl_label_value(node->labels, requirement->key))
				cl_nearest_offer(&value, cl_name(cl_label_value(node->labels,
				                                                requirement->key)));
		if (best_of(&value)) {
			*requirement =
				(struct cl_requirement){ requirement->key, CL_IN,
				                         .values = cl_syms_with((cl_syms){ 0 },
				                                                best_of(&value)) };
			return true;
		}
	}
	CL_EACH (node, model->nodes)
		CL_EACH (label, node->labels)
			if (!node->removed && (requirement->op == CL_EXISTS ||
			                       cl_syms_have(requirement->values, label->value)))
				cl_nearest_offer(&key, cl_name(label->key));
	requirement->key = best_of(&key) ? best_of(&key) : requirement->key;
	return best_of(&key);
}

static void
say_requirement(struct cl_text *text, const char *before, const struct cl_requirement *requirement)
{
	cl_text_puts(text, before);
	cl_text_selector(text, cl_selector_share(requirement, 1));
}

bool
cl_rewrite_require(struct cl_remedy_builder *builder, cl_rewriter *rewrite, cl_sym choice)
{
	cl_selectors require = cl_job_at(builder->ledger, builder->lead)->constraints->require;
	CL_VEC(struct cl_requirement) all = { 0 };
	struct cl_text json = { 0 }, text = { 0 };
	bool changed = false;

	cl_json_array(&json, NULL);
	CL_EACH (selector, require) {
		all.count = 0;
		if (*selector)
			CL_APPEND(all, (*selector)->all);
		CL_EACH (each, all)
			changed |= rewrite(builder, each, choice);
		cl_text_clear(&text);
		cl_text_selector(&text, cl_selector_share(all.at, all.count));
		cl_json_string(&json, NULL, cl_text_string(&text));
	}
	cl_json_array_end(&json);
	changed = changed && cl_choose_members(builder, CL_IDS(builder->members)) &&
	          cl_apply(builder, "--set", "require=%s", json.at);
	CL_FREE_ALL(all.at, json.at, text.at);
	return changed;
}

static bool
correct_if_mistyped(struct cl_remedy_builder *builder, struct cl_requirement *requirement,
                    cl_sym unused)
{
	const struct cl_model *model = builder->ledger->model;
	struct cl_requirement typed = *requirement;
	struct cl_text words = { 0 };

	if ((typed.op != CL_IN && typed.op != CL_EXISTS) || cl_is_pseudo_label(typed.key) ||
	    cl_is_fixed_label(cl_job_at(builder->ledger, builder->lead)->constraints, typed.key) ||
	    any_holds(model, &typed) || !correct(model, requirement))
		return false;
	say_requirement(&words, "", &typed);
	say_requirement(&words, " to ", requirement);
	if (!strstr(cl_text_string(&builder->text), words.at))
		cl_text_printf(&builder->text, "%s%s",
		               strstr(cl_text_string(&builder->text), "correct its")
		                       ? ", and "
		                       : "correct its node selector from ",
		               words.at);
	cl_text_free(&words);
	return true;
}

bool
cl_correct_selector(struct cl_remedy_builder *builder, cl_sym unused)
{
	const struct cl_constraints *own = cl_job_at(builder->ledger, builder->lead)->constraints;

	return CL_ALL(member, builder->members,
	              cl_job_at(builder->ledger, *member)->constraints->require.at ==
	                      own->require.at) &&
	       !CL_ANY(selector, own->require,
	               cl_selects_any(*selector, builder->ledger->model, CL_KIND_NODE)) &&
	       cl_rewrite_require(builder, correct_if_mistyped, 0);
}
