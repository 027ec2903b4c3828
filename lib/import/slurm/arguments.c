#include "import/slurm/arguments.h"

#include <string.h>

enum { MAX_COMPONENTS = 128 };

/* Each is "name", "name=" if it needs a value or "name?" if it may have one; then its letter. */
static const char *const modelled[SBATCH_OPTIONS] = {
	[SBATCH_ACCOUNT] = "account=A",
	[SBATCH_ARRAY] = "array=a",
	[SBATCH_BEGIN] = "begin=b",
	[SBATCH_CONSTRAINT] = "constraint=C",
	[SBATCH_CPUS_PER_GPU] = "cpus-per-gpu=",
	[SBATCH_CPUS_PER_TASK] = "cpus-per-task=c",
	[SBATCH_DEADLINE] = "deadline=",
	[SBATCH_DEPENDENCY] = "dependency=d",
	[SBATCH_EXCLUDE] = "exclude=x",
	[SBATCH_EXCLUSIVE] = "exclusive?",
	[SBATCH_GPUS] = "gpus=G",
	[SBATCH_GPUS_PER_NODE] = "gpus-per-node=",
	[SBATCH_GPUS_PER_TASK] = "gpus-per-task=",
	[SBATCH_GRES] = "gres=",
	[SBATCH_HOLD] = "hold H",
	[SBATCH_JOB_NAME] = "job-name=J",
	[SBATCH_LICENSES] = "licenses=L",
	[SBATCH_MEM] = "mem=",
	[SBATCH_MEM_PER_CPU] = "mem-per-cpu=",
	[SBATCH_MEM_PER_GPU] = "mem-per-gpu=",
	[SBATCH_MINCPUS] = "mincpus=",
	[SBATCH_NICE] = "nice?",
	[SBATCH_NO_REQUEUE] = "no-requeue",
	[SBATCH_NODELIST] = "nodelist=w",
	[SBATCH_NODES] = "nodes=N",
	[SBATCH_NTASKS] = "ntasks=n",
	[SBATCH_NTASKS_PER_GPU] = "ntasks-per-gpu=",
	[SBATCH_NTASKS_PER_NODE] = "ntasks-per-node=",
	[SBATCH_PARTITION] = "partition=p",
	[SBATCH_PREFER] = "prefer=",
	[SBATCH_PRIORITY] = "priority=",
	[SBATCH_QOS] = "qos=q",
	[SBATCH_RESERVATION] = "reservation=",
	[SBATCH_SEGMENT] = "segment=",
	[SBATCH_TIME] = "time=t",
	[SBATCH_UID] = "uid=",
};

static const char *const unmodelled[] = {
	"bb=",
	"bbf=",
	"cluster-constraint=",
	"clusters=M",
	"contiguous",
	"core-spec=S",
	"cores-per-socket=",
	"extra-node-info=B",
	"gpus-per-socket=",
	"gres-flags=",
	"hint=",
	"nodefile=F",
	"ntasks-per-core=",
	"ntasks-per-socket=",
	"overcommit O",
	"oversubscribe s",
	"reboot",
	"resv-ports?",
	"sockets-per-node=",
	"spread-job",
	"switches=",
	"thread-spec=",
	"threads-per-core=",
	"time-min=",
	"tmp=",
	"tres-per-task=",
	"use-min-nodes",
};

/* These have no bearing on scheduling. */
static const char *const harmless[] = {
	"acctg-freq=",   "batch=",       "chdir=D",     "comment=",       "container=",
	"container-id=", "cpu-freq=",    "delay-boot=", "distribution=m", "error=e",
	"export=",       "export-file=", "extra=",      "get-user-env?",  "gid=",
	"gpu-bind=",     "gpu-freq=",    "ignore-pbs",  "input=i",        "kill-on-invalid-dep=",
	"mail-type=",    "mail-user=",   "mcs-label=",  "mem-bind=",      "network=",
	"no-kill?k",     "open-mode=",   "output=o",    "parsable",       "profile=",
	"propagate?",    "quiet Q",      "requeue",     "signal=",        "stepmgr",
	"test-only",     "tres-bind=",   "verbose v",   "wait W",         "wait-all-nodes=",
	"wckey=",        "workdir=",     "wrap=",       "oom-kill-step?",
};

static const CL_LIST(const char *) tables[] = { { modelled, CL_COUNT(modelled) },
	                                        { unmodelled, CL_COUNT(unmodelled) },
	                                        { harmless, CL_COUNT(harmless) } };

typedef CL_VEC(const char *) words;

static size_t
name_size(const char *option)
{
	return strcspn(option, "=? ");
}

const char *
slurm_option_name(enum slurm_option option)
{
	return cl_name(cl_intern_bytes(modelled[option], name_size(modelled[option])));
}

/* Splits at spaces outside quotes, up to a comment. False if a quote is left open. */
static bool
split_words(const char *text, const char *end, words *all)
{
	struct cl_text word = { 0 };
	char quote = '\0';

	while ((text += strspn(text, " \t\r\n")) < end && *text != '#') {
		for (cl_text_clear(&word); text < end && (quote || !strchr(" \t\r\n", *text));
		     text++)
			if (*text == quote || (!quote && strchr("'\"", *text)))
				quote = quote ? '\0' : *text;
			else
				cl_text_putc(&word, *text == '\\' && quote != '\'' && text + 1 < end
				                            ? *++text
				                            : *text);
		CL_PUSH(*all, cl_name(cl_intern(cl_text_string(&word))));
	}
	cl_text_free(&word);
	return !quote;
}

/* By its letter, its name, or the start of only its name. NULL if there is none. */
static const char *const *
find_option(const char *word)
{
	const char *const *found = NULL;
	size_t size = strcspn(word + 2, "="), matches = 0;

	if (strncmp(word, "--tasks-per-node", 16) == 0)
		return &modelled[SBATCH_NTASKS_PER_NODE];
	for (size_t i = 0; i < CL_COUNT(tables); i++)
		CL_EACH (option, tables[i]) {
			const char *mark = *option + name_size(*option);

			if (word[1] != '-' && *mark && mark[1] == word[1])
				return option;
			if (word[1] != '-' || strncmp(*option, word + 2, size) != 0)
				continue;
			if (*option + size == mark)
				return option;
			found = option;
			matches++;
		}
	return matches == 1 ? found : NULL;
}

static void
store(struct slurm_component *component, const char *const *option, const char *value)
{
	struct cl_text text = { 0 };
	slurm_names notes = { 0 };

	for (int i = 0; i < SBATCH_OPTIONS; i++) {
		if (option != &modelled[i])
			continue;
		/* Of the ways to ask for memory, the last one given stands. */
		if (i >= SBATCH_MEM && i <= SBATCH_MEM_PER_GPU)
			component->value[SBATCH_MEM] = component->value[SBATCH_MEM_PER_CPU] =
				component->value[SBATCH_MEM_PER_GPU] = NULL;
		component->value[i] = value;
	}
	for (size_t i = 0; i < CL_COUNT(unmodelled); i++) {
		if (option != &unmodelled[i])
			continue;
		cl_text_printf(&text, "--%.*s%s%s", (int)name_size(*option), *option,
		               *value ? "=" : "", value);
		CL_EACH (note, component->unmodelled)
			CL_PUSH(notes, *note);
		CL_PUSH(notes, cl_intern(text.at));
		component->unmodelled = (cl_syms)CL_SHARED(notes);
	}
	cl_text_free(&text);
	CL_VEC_FREE(notes);
}

/* Reads the option at *next, and its value, which may be the word after it. */
static int
read_option(words *all, size_t *next, struct slurm_component *component, struct cl_error *err)
{
	const char *word = all->at[(*next)++], *const *option = find_option(word);
	const char *value = word[1] != '-'      ? (word[2] ? word + 2 : NULL)
	                    : strchr(word, '=') ? strchr(word, '=') + 1
	                                        : NULL;

	if (!option)
		return cl_error_set(err, "unknown or ambiguous sbatch option \"%.60s\"", word);

	char mark = (*option)[name_size(*option)];

	if (mark == '=' && !value && *next == all->count)
		return cl_error_set(err, "%.60s needs a value", word);
	if (mark == '=' && !value)
		value = all->at[(*next)++];
	if (value && mark != '=' && mark != '?' && word[1] == '-')
		return cl_error_set(err, "%.60s takes no value", word);
	if (value && mark == ' ') {
		/* More letters follow this flag, as in -HN2. */
		struct cl_text rest = { 0 };

		cl_text_printf(&rest, "-%s", value);
		all->at[--*next] = cl_name(cl_intern(rest.at));
		cl_text_free(&rest);
		value = NULL;
	}
	store(component, option, value ? value : "");
	return 0;
}

/* *component counts on from call to call. Words after the script's name are the script's. */
static int
read_words(const char *text, const char *end, struct slurm_arguments *arguments, size_t *component,
           struct cl_error *err)
{
	words all = { 0 };
	int status = split_words(text, end, &all) ? 0 : cl_error_set(err, "a quote is not closed");
	size_t next = all.count > 0 && strcmp(all.at[0], "sbatch") == 0;

	while (status == 0 && next < all.count && !arguments->script) {
		const char *word = all.at[next];

		CL_EXTEND(arguments->components, *component + 1);
		if (word[0] == '-' && word[1])
			status = read_option(&all, &next, &arguments->components.at[*component],
			                     err);
		else if (strcmp(word, ":") != 0 && strcmp(word, "hetjob") != 0 &&
		         strcmp(word, "packjob") != 0)
			arguments->script = word;
		else if (next++, ++*component == MAX_COMPONENTS)
			status = cl_error_set(err, "more than %d components", MAX_COMPONENTS);
	}
	CL_EXTEND(arguments->components, *component + 1);
	CL_VEC_FREE(all);
	return status;
}

int
slurm_read_arguments(const char *line, struct slurm_arguments *arguments, struct cl_error *err)
{
	size_t component = 0;

	return read_words(line, strchr(line, '\0'), arguments, &component, err);
}

/* As in sbatch, directives end at the first line that is neither blank nor a comment. */
int
slurm_read_directives(const char *script, struct slurm_arguments *arguments, struct cl_error *err)
{
	size_t component = 0, number = 1;

	CL_EXTEND(arguments->components, 1);
	for (const char *line = script; *line && strchr("#\n", line[strspn(line, " \t\r")]);
	     number++) {
		const char *end = line + strcspn(line, "\n");

		if (strncmp(line, "#SBATCH", 7) == 0 &&
		    read_words(line + 7, end, arguments, &component, err) < 0)
			return cl_error_prefix(err, "line %zu of the script", number);
		if (arguments->script)
			return cl_error_set(err,
			                    "line %zu of the script: \"%.60s\" is not an option",
			                    number, arguments->script);
		line = end + (*end == '\n');
	}
	return 0;
}
