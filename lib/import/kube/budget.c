#include "import/kube/budget.h"

#include <string.h>

#include "import/kube/select.h"

static struct cl_portion
read_portion(struct kube_reader *reader, const json_t *spec, const char *key)
{
	const char *text = json_string_value(json_object_get(spec, key));
	size_t digits = text ? strspn(text, "0123456789") : 0;

	if (!text)
		return (struct cl_portion){ kube_count(reader, spec, key, CL_UNSET), false };
	if (!digits || strcmp(text + digits, "%") != 0 || strtoll(text, NULL, 10) > 100)
		kube_fail(reader, spec, key, "expected a count, or a share such as \"25%%\"");
	return (struct cl_portion){ strtoll(text, NULL, 10), true };
}

static cl_syms
read_disrupted(struct kube_reader *reader, cl_sym namespace)
{
	cl_labels times = kube_labels(reader, reader->root, "status.disruptedPods");
	cl_sym_vec names = { 0 };

	CL_EACH (pod, times)
		CL_PUSH(names, kube_qualify(namespace, pod->key));
	kube_syms_sort(&names);
	return kube_syms_take(&names);
}

void
kube_read_budget(struct kube_reader *reader, void *object)
{
	const json_t *root = reader->root, *spec = kube_object(reader, root, "spec");
	const struct cl_selector *match = kube_read_selector(reader, spec, "selector");
	struct kube_budget *budget = object;
	struct cl_budget *rule = &budget->rule;

	rule->empty_selector = match && !match->all.count;
	/* An empty selector covers the whole namespace, but in the old version nothing. */
	if (!match ||
	    (rule->empty_selector && kube_text_is(reader, root, "apiVersion", "policy/v1beta1")))
		match = kube_select_none();
	rule->match =
		kube_select_both(match, kube_select_one("@namespace", budget->meta.namespace));
	rule->min_available = read_portion(reader, spec, "minAvailable");
	rule->max_unavailable = read_portion(reader, spec, "maxUnavailable");
	if (rule->min_available.value != CL_UNSET && rule->max_unavailable.value != CL_UNSET)
		kube_fail(reader, spec, "maxUnavailable", "cannot be given with minAvailable");
	/* kubectl --dry-run prints a status of zeros, which no controller worked out. */
	rule->allowed = kube_count(reader, root, "status.disruptionsAllowed", CL_UNSET);
	if (!budget->meta.live && !rule->allowed &&
	    json_object_get(kube_object(reader, root, "metadata"), "creationTimestamp"))
		rule->allowed = CL_UNSET;
	if (rule->allowed == CL_UNSET && rule->min_available.value == CL_UNSET &&
	    rule->max_unavailable.value == CL_UNSET)
		rule->allowed = 0;
	rule->disrupted = read_disrupted(reader, budget->meta.namespace);
}

static void
write_portion(struct cl_text *out, const char *key, struct cl_portion portion)
{
	if (portion.percent)
		cl_json_printf(out, key, "%d%%", (int)portion.value);
	else if (portion.value != CL_UNSET)
		cl_json_integer(out, key, portion.value);
}

int
kube_emit_budgets(struct kube *kube, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	KUBE_EACH (const struct kube_budget, budget, kube, KUBE_BUDGETS) {
		const struct cl_budget *rule = &budget->rule;

		kube_write_start(out, "disruption_budget", budget->meta.self.id);
		kube_write_selector(out, "match", rule->match);
		write_portion(out, "allowed", (struct cl_portion){ rule->allowed, false });
		write_portion(out, "min_available", rule->min_available);
		write_portion(out, "max_unavailable", rule->max_unavailable);
		if (rule->empty_selector || rule->disrupted.count) {
			cl_json_object(out, "kube");
			if (rule->empty_selector)
				cl_json_bool(out, "empty_selector", true);
			kube_write_syms(out, "disrupted", rule->disrupted);
			cl_json_object_end(out);
		}
		if (kube_emit(kube, &budget->meta, err) < 0)
			return -1;
	}
	return 0;
}
