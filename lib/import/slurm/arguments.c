#include "import/slurm/arguments.h"

#include "base/words.h"

enum { MAX_COMPONENTS = 128 };

#define SPELLING(option, spelling) spelling,
static const char *const modelled[] = { SBATCH_MODELLED(SPELLING) };

static const char *const unmodelled[] = {
	"bb=",
	"bbf=",
	"cluster-constraint=",
	"clusters=M",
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
	for (int i = 0; i < SBATCH_OPTIONS; i++) {
		if (option != &modelled[i])
			continue;
		/* Of the ways to ask for memory, the last one given stands. */
		if (i >= SBATCH_MEM && i <= SBATCH_MEM_PER_GPU)
			component->value[SBATCH_MEM] = component->value[SBATCH_MEM_PER_CPU] =
				component->value[SBATCH_MEM_PER_GPU] = NULL;
		component->value[i] = cl_name(cl_intern(value));
	}
	for (size_t i = 0; i < CL_COUNT(unmodelled); i++)
		if (option == &unmodelled[i])
			component->unmodelled =
				cl_syms_with(component->unmodelled,
			                     cl_internf("--%.*s%s%s", (int)name_size(*option),
			                                *option, *value ? "=" : "", value));
}

/* Reads the option at *next, and its value, which may be the word after it. */
static int
read_option(struct cl_words *all, size_t *next, struct slurm_component *component,
            struct cl_error *err)
{
	const char *word = all->argv.at[(*next)++], *const *option = find_option(word);
	const char *value = word[1] != '-'      ? (word[2] ? word + 2 : NULL)
	                    : strchr(word, '=') ? strchr(word, '=') + 1
	                                        : NULL;

	if (!option)
		return cl_error_set(err, "unknown or ambiguous sbatch option \"%.60s\"", word);

	char mark = (*option)[name_size(*option)];

	if (mark == '=' && !value && *next == all->argv.count)
		return cl_error_set(err, "%.60s needs a value", word);
	if (mark == '=' && !value)
		value = all->argv.at[(*next)++];
	if (value && mark != '=' && mark != '?' && word[1] == '-')
		return cl_error_set(err, "%.60s takes no value", word);
	if (value && mark == ' ') {
		/* More letters follow this flag, as in -HN2. */
		all->argv.at[--*next] = (char *)cl_name(cl_internf("-%s", value));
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
	struct cl_arena arena = { 0 };
	struct cl_words all = { 0 };
	int status = cl_words_split(cl_arena_text(&arena, text, (size_t)(end - text)), &arena, &all,
	                            err);
	size_t next = all.argv.count > 0 && strcmp(all.argv.at[0], "sbatch") == 0;

	while (status == 0 && next < all.argv.count && !arguments->script) {
		const char *word = all.argv.at[next];

		CL_EXTEND(arguments->components, *component + 1);
		if (word[0] == '-' && word[1])
			status = read_option(&all, &next, &arguments->components.at[*component],
			                     err);
		else if (strcmp(word, ":") != 0 && strcmp(word, "hetjob") != 0 &&
		         strcmp(word, "packjob") != 0)
			arguments->script = cl_name(cl_intern(word));
		else if (next++, ++*component == MAX_COMPONENTS)
			status = cl_error_set(err, "more than %d components", MAX_COMPONENTS);
	}
	CL_EXTEND(arguments->components, *component + 1);
	CL_VEC_FREE(all.argv);
	cl_arena_free(&arena);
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
