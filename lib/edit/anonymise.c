/* What each kind of text becomes. Any that is not told apart here is renamed word by word. */
#include "edit/anonymise.h"

#include <ctype.h>
#include <strings.h>

#include "base/words.h"
#include "cycle/cycle.h"
#include "edit/pseudonyms.h"
#include "import/slurm/keys.h"
#include "import/slurm/vocabulary.h"
#include "model/cel/cel.h"
#include "stream/rewrite.h"

struct anonymiser {
	struct cl_pseudonyms names;
	const struct cl_model *model;
	struct cl_cycle cycle;
	struct cl_map compared;  /* the label keys that a selector takes as numbers */
	struct cl_map addresses; /* a number for each, from 1 */
	cl_sym_vec expressions;
	struct cl_map
		selected; /* by expression: the classes of the devices that it selects, as text */
	struct cl_map classes; /* a number from 1, by the expressions that a device satisfies */
};

static const char *
kept(struct cl_text *text)
{
	cl_sym sym = cl_intern(cl_text_string(text));

	cl_text_free(text);
	return cl_name(sym);
}

static bool
is_number(const char *word)
{
	size_t size = strspn(word, "0123456789.-");

	return size && size <= 20 &&
	       (!word[size] || (strchr("KMGTPkmgtp%", word[size]) && !word[size + 1]));
}

/* Such as "m5.large", from which clscale reads the family and the processor. */
static bool
is_clouds_type(const char *value)
{
	size_t letters = strspn(value, "abcdefghijklmnopqrstuvwxyz");

	return letters && letters < 4 && isdigit((unsigned char)value[letters]) &&
	       strchr(value, '.');
}

static const char *
label_value(struct anonymiser *anonymiser, const char *key, const char *value)
{
	const char *name = strrchr(key, '/') ? strrchr(key, '/') + 1 : key;
	int64_t number;

	if (cl_is_type_fact(key) || (!strcmp(name, "instance-type") && is_clouds_type(value)) ||
	    (cl_is_listed(name, " os arch capacity-type ") &&
	     cl_is_listed(value, " linux windows amd64 arm64 on-demand spot reserved ")) ||
	    (cl_map_get(&anonymiser->compared, cl_intern(key)) &&
	     cl_label_integer(cl_intern(value), &number)))
		return value;
	for (const char *const *state = cl_state_names; !strcmp(key, "@state") && *state; state++)
		if (!strcmp(value, *state))
			return value;
	return cl_rename(&anonymiser->names, value, NULL);
}

static const char *
selector(struct anonymiser *anonymiser, const char *text)
{
	CL_VEC(struct cl_requirement) all = { 0 };
	const struct cl_selector *parsed;
	struct cl_text out = { 0 };

	if (cl_selector_parse(text, &parsed, &(struct cl_error){ 0 }) < 0 || !parsed)
		return "";
	parsed = cl_selector_resolve(parsed, anonymiser->model->cluster.aliases);
	CL_EACH (term, parsed->all) {
		const char *key = cl_name(term->key);
		cl_sym_vec values = { 0 };

		if (term->op == CL_GREATER || term->op == CL_LESS)
			cl_map_put(&anonymiser->compared, term->key);
		CL_EACH (value, term->values)
			CL_PUSH(values, cl_intern(label_value(anonymiser, key, cl_name(*value))));
		CL_PUSH(all,
		        (struct cl_requirement){ cl_intern(cl_rename_key(&anonymiser->names, key)),
		                                 term->op, CL_SHARED(values), term->number, NULL });
		CL_VEC_FREE(values);
	}
	cl_text_selector(&out, cl_selector_share(all.at, all.count));
	CL_VEC_FREE(all);
	return kept(&out);
}

/* A sentence becomes one pseudonym, with the parts that a stage or an emulation looks for. */
static const char *
sentence(struct anonymiser *anonymiser, const char *text)
{
	static const char *const starts[] = { CL_STILL_PENDING, "admission check ",
		                              "a topology for slices", "the topology of a group",
		                              CL_SLURM_EMULATED };
	static const char *const causes[] = { "BackOff",           "ErrImage",
		                              "InvalidImageName",  "CreateContainerConfigError",
		                              "ContainerCreating", "PodInitializing" };
	struct cl_text out = { 0 };

	if (cl_starts_with(text, "exactly "))
		return cl_name(cl_exact_nodes_rule(strtoul(strchr(text, ' '), NULL, 10)));
	if (cl_starts_with(text, "scheduler "))
		return cl_name(cl_internf("scheduler %s", cl_rename(&anonymiser->names,
		                                                    strchr(text, ' ') + 1, NULL)));
	for (size_t i = 0; i < CL_COUNT(starts); i++)
		cl_text_puts(&out, cl_starts_with(text, starts[i]) ? starts[i] : "");
	cl_text_puts(&out, cl_pseudonym(&anonymiser->names, text + out.count));
	for (size_t i = 0; i < CL_COUNT(causes); i++)
		if (strstr(text, causes[i]))
			cl_text_printf(&out, " %s", causes[i]);
	return kept(&out);
}

/* Slurm's own words stay. Nodes or free text may follow them. */
static const char *
reason(struct anonymiser *anonymiser, const char *text)
{
	size_t own = slurm_own_reason_size(text);

	return own ? cl_name(cl_internf("%.*s%s", (int)own, text,
	                                cl_pseudonym(&anonymiser->names, text + own)))
	           : sentence(anonymiser, text);
}

static const char *
port(struct anonymiser *anonymiser, const char *text)
{
	struct cl_text out = { 0 };
	struct cl_port parsed;

	if (cl_port_parse(text, &parsed, &(struct cl_error){ 0 }) < 0 || !parsed.address)
		return text;
	uint64_t *known = cl_map_put(&anonymiser->addresses, parsed.address);
	unsigned number = (unsigned)(*known = *known ? *known : anonymiser->addresses.count);

	parsed.address =
		cl_internf("10.%u.%u.%u", number >> 16 & 255, number >> 8 & 255, number & 255);
	cl_text_port(&out, &parsed);
	return kept(&out);
}

/*
 * An expression may test a part of a name, which no pseudonym keeps. So devices are put in classes
 * by the expressions that they satisfy, and each expression becomes a list of classes.
 */
static int64_t
class_of(struct anonymiser *anonymiser, cl_sym driver, const struct cl_pool_device *device)
{
	cl_sym_vec holding = { 0 };

	CL_EACH (each, anonymiser->expressions)
		if (cl_cel_holds(*each, driver, device) == CL_YES)
			CL_PUSH(holding, *each);
	uint64_t *class =
		cl_map_put(&anonymiser->classes,
	                   (uintptr_t)cl_share(holding.at, holding.count * sizeof(cl_sym)));

	if (!*class) {
		*class = anonymiser->classes.count;
		CL_EACH (each, holding) {
			uint64_t *list = cl_map_put(&anonymiser->selected, *each);

			*list = cl_internf("%s%s%zu", cl_name((cl_sym)*list), *list ? "," : "",
			                   (size_t) * class);
		}
	}
	CL_VEC_FREE(holding);
	return (int64_t) * class;
}

static void
classify(struct anonymiser *anonymiser, struct cl_arena *arena, struct cl_device_pool *pool)
{
	struct cl_pool_device *devices =
		pool->devices.count ? cl_arena_copy(arena, pool->devices.at,
	                                            pool->devices.count * sizeof(*devices))
				    : NULL;
	cl_sym name = cl_intern("clsched/class");

	for (size_t i = 0; i < pool->devices.count; i++) {
		CL_VEC(struct cl_attribute) all = { 0 };

		CL_EACH (attribute, devices[i].attributes)
			if (attribute->name != name)
				CL_PUSH(all, *attribute);
		CL_PUSH(all,
		        (struct cl_attribute){ name, CL_IS_INTEGER,
		                               class_of(anonymiser, pool->driver, &devices[i]) });
		devices[i].attributes = (cl_attributes)CL_SHARED(all);
		CL_VEC_FREE(all);
	}
	pool->devices.at = devices;
}

static void
classify_on_node(struct anonymiser *anonymiser, struct cl_arena *arena, struct cl_node *node)
{
	if (!node->pools.count)
		return;
	struct cl_device_pool *pools =
		cl_arena_copy(arena, node->pools.at, node->pools.count * sizeof(*pools));

	for (size_t i = 0; i < node->pools.count; i++)
		classify(anonymiser, arena, &pools[i]);
	node->pools.at = pools;
}

static const char *
expression(struct anonymiser *anonymiser, const char *text)
{
	cl_sym sym = cl_intern(text);

	if (cl_cel_fault(sym))
		return "device.driver.split('.').size() > 0";
	if (!cl_map_get(&anonymiser->selected, sym))
		CL_PUSH(anonymiser->expressions, sym);
	cl_sym classes = (cl_sym)*cl_map_put(&anonymiser->selected, sym);

	return classes ? cl_name(cl_internf("device.attributes['clsched'].class in [%s]",
	                                    cl_name(classes)))
	               : "false";
}

static bool
is_slurms(const char *word)
{
	return is_number(word) || slurm_is_own_word(word);
}

/* "Setting", or "partition/NAME/Setting". A member that is none of Slurm's or ours is left out. */
static const char *
slurm_key(struct anonymiser *anonymiser, const char *path)
{
	const char *first = strchr(path, '/'), *last = strrchr(path, '/');

	if (cl_resource_find(path) != CL_NONE)
		return cl_rename(&anonymiser->names, path, NULL);
	if (!slurm_is_own_key(last ? last + 1 : path))
		return NULL;
	if (!last)
		return path;
	const char *scope = cl_name(cl_intern_bytes(path, (size_t)(first - path)));

	if (first == last || !cl_is_listed(scope, " partition qos topology "))
		return NULL;
	return cl_name(cl_internf(
		"%s/%s%s", scope,
		cl_rename(&anonymiser->names,
	                  cl_name(cl_intern_bytes(first + 1, (size_t)(last - first - 1))), NULL),
		last));
}

static const char *
slurm_value(struct anonymiser *anonymiser, const char *path, const char *value)
{
	const char *key = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	struct cl_text lower = { 0 };

	if (!strcmp(key, "held"))
		return reason(anonymiser, value);
	if (cl_is_listed(key, " name reason ClusterName "))
		return cl_pseudonym(&anonymiser->names, value);
	if (cl_is_listed(
		    key,
		    " user qos default_qos qos_list partitions list Users Accounts Groups QoS QOS "
		    "Preempt DefaultPartition AllowedPartitions Topologies Topology Units "))
		return cl_rename(&anonymiser->names, value, NULL);
	if (!strstr(key, "Weight"))
		return cl_rename(&anonymiser->names, value, is_slurms);
	/* Weights name resources in any case. */
	for (; *value; value++)
		cl_text_putc(&lower, (char)tolower((unsigned char)*value));
	return cl_rename(&anonymiser->names, kept(&lower), is_slurms);
}

static bool
is_amount(const char *word)
{
	return is_number(word) || cl_is_listed(word, " Ki Mi Gi Ti ");
}

/* A resource stands in braces, or as a bare word that is no variable or function. */
static const char *
formula(struct anonymiser *anonymiser, const char *text)
{
	struct cl_text out = { 0 };

	while (*text) {
		bool braced = out.count && out.at[out.count - 1] == '{';
		size_t size = braced ? strcspn(text, "}") : strcspn(text, "+-*/^(),{} \t\n");
		const char *word = cl_name(cl_intern_bytes(text, size ? size : 1));
		char *end;

		(void)strtod(word, &end);
		if (!size || (!braced &&
		              (!*end || !strcmp(end, "e") ||
		               cl_is_listed(word, " wait time_limit estimate tasks size priority "
		                                  "fair_share log log2 log10 exp sqrt min max "))))
			cl_text_puts(&out, word);
		else
			cl_text_puts(&out, cl_rename(&anonymiser->names, word, NULL));
		text += strlen(word);
	}
	return kept(&out);
}

/* Any value that is not text has been checked by the stage's table of options. */
static const char *
option_value(struct anonymiser *anonymiser, const struct cl_option *option, const char *value)
{
	const char *colon = strchr(value, ':');

	if (option->type == CL_OPTION_SELECTOR)
		return selector(anonymiser, value);
	if (!strcmp(option->name, "formula"))
		return formula(anonymiser, value);
	if (!strcmp(option->name, "points") && colon)
		return cl_name(
			cl_internf("%g:%s", strtod(value, NULL), selector(anonymiser, colon + 1)));
	if (option->type == CL_OPTION_TEXT || option->type == CL_OPTION_FILE ||
	    option->type == CL_OPTION_EACH)
		return cl_rename(&anonymiser->names, value, is_amount);
	return value;
}

/* The one that takes a value and that "--name" or "--name=value" stands for, or NULL. */
static const struct cl_option *
option_named(const struct cl_stage *stage, const char *word)
{
	static const struct cl_option jobs = { "jobs", .type = CL_OPTION_SELECTOR, .argument = "" };
	size_t size = strcspn(word, "=");
	const struct cl_option *found = NULL;

	if (size < 3 || !cl_starts_with(word, "--"))
		return NULL;
	for (const struct cl_option *option = stage->options; option && option->name; option++)
		if (!strncmp(option->name, word + 2, size - 2) &&
		    (!found || !option->name[size - 2]))
			found = option;
	if (!found && !strncmp(jobs.name, word + 2, size - 2))
		found = &jobs;
	return found && found->argument ? found : NULL;
}

static const char *
cycle(struct anonymiser *anonymiser)
{
	struct cl_text out = { 0 };

	CL_EACH (step, anonymiser->cycle.steps) {
		const char *text = step->text;
		struct cl_words words = { 0 };

		cl_words_next(&text, &anonymiser->cycle.arena, &words, &(struct cl_error){ 0 });
		cl_text_printf(&out, "%s%s", out.count ? " | " : "", step->stage->name);
		for (size_t i = 1; i < words.argv.count; i++) {
			const struct cl_option *option =
				option_named(step->stage, words.argv.at[i]);
			const char *value = strchr(words.argv.at[i], '=');

			if (option)
				cl_text_printf(&out, " --%s", option->name);
			cl_text_putc(&out, ' ');
			cl_text_shell_word(
				&out, option ? option_value(anonymiser, option,
			                                    value ? value + 1 : words.argv.at[++i])
					     : words.argv.at[i]);
		}
		CL_VEC_FREE(words.argv);
	}
	return kept(&out);
}

static const char *
rewrite_in_map(struct anonymiser *anonymiser, const struct cl_found_text *found)
{
	bool is_key = found->role == CL_MAP_KEY;

	if (!strcmp(found->key, "slurm"))
		return is_key ? slurm_key(anonymiser, found->text)
		              : slurm_value(anonymiser, found->member, found->text);
	if (!strcmp(found->key, "scheduler_reason") && !is_key && !strcmp(found->member, "slurm"))
		return reason(anonymiser, found->text);
	if (!strcmp(found->key, "scheduler_reason"))
		return is_key && cl_is_listed(found->text, " slurm kube kueue ")
		               ? found->text
		               : cl_pseudonym(&anonymiser->names, found->text);
	if (!strcmp(found->key, "labels"))
		return is_key ? cl_rename_key(&anonymiser->names, found->text)
		              : label_value(anonymiser, found->member, found->text);
	return cl_rename(&anonymiser->names, found->text, NULL);
}

static const char *
rewrite(void *context, const struct cl_found_text *found)
{
	struct anonymiser *anonymiser = context;
	const char *key = found->key, *text = found->text;

	if (found->role == CL_SELECTOR_TEXT)
		return selector(anonymiser, text);
	if (found->role != CL_PLAIN_TEXT)
		return rewrite_in_map(anonymiser, found);
	if (!strcmp(key, "reason"))
		return reason(anonymiser, text);
	if (cl_is_listed(key, " unmodelled unready raised_by message "))
		return sentence(anonymiser, text);
	if (cl_is_listed(key, " select class_select "))
		return expression(anonymiser, text);
	if (!strcmp(key, "ports"))
		return port(anonymiser, text);
	if (!strcmp(key, "cycle"))
		return cycle(anonymiser);
	if (!strcmp(key, "version"))
		return cl_name(cl_intern_bytes(text, strcspn(text, "-+")));
	if (!strcmp(key, "state"))
		return slurm_is_state(text)             ? text
		       : strncasecmp(text, "cancel", 6) ? "failed"
		                                        : "cancelled";
	if (cl_is_listed(key, " min_available max_unavailable max_surge ") ||
	    (found->kind == CL_KIND_SUMMARY &&
	     cl_is_listed(text, " clreplay clfeas clscale clfrag ")))
		return text;
	return cl_rename(&anonymiser->names, text, NULL);
}

int
cl_anonymise(struct cl_stream *stream, struct cl_text *out, struct cl_text *names,
             struct cl_error *err)
{
	struct cl_model *model = cl_stream_model(stream);
	struct anonymiser anonymiser = { .model = model };
	struct cl_text draft = { 0 };
	int status = model->cluster.cycle ? cl_cycle_of_site(&anonymiser.cycle, model, 0, err) : 0;

	if (status == 0) {
		cl_stream_rewrite(stream, rewrite, &anonymiser, &draft);
		cl_pseudonyms_close(&anonymiser.names);
		CL_EACH (node, model->nodes)
			classify_on_node(&anonymiser, &model->arena, node);
		CL_EACH (offer, model->offers)
			classify_on_node(&anonymiser, &model->arena, &offer->node);
		CL_EACH (pool, model->device_pools)
			classify(&anonymiser, &model->arena, pool);
		cl_stream_rewrite(stream, rewrite, &anonymiser, out);
		cl_text_pseudonyms(names, &anonymiser.names);
	}
	cl_cycle_free(&anonymiser.cycle);
	cl_pseudonyms_free(&anonymiser.names);
	cl_map_free(&anonymiser.compared);
	cl_map_free(&anonymiser.addresses);
	cl_map_free(&anonymiser.selected);
	cl_map_free(&anonymiser.classes);
	CL_FREE_ALL(anonymiser.expressions.at, draft.at);
	return status;
}
