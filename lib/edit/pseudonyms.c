#include "edit/pseudonyms.h"

#include "import/slurm/vocabulary.h"

#define DIGITS "0123456789"
#define BETWEEN_WORDS "/,:=+#@|&*()[]; "

static const char public_words[] =
	" cpu memory gpu pods nodes billing license shard mps ephemeral-storage unlimited true "
	"false"
	" default default-scheduler root normal clsched refused class namespaceSelector"
	" account partition qos reservation array feature queue sbatch deny_on_limit gpu_type"
	" productName model NoSchedule PreferNoSchedule NoExecute Guaranteed Burstable BestEffort"
	" Deployment ReplicaSet StatefulSet DaemonSet Job Node"
	" DeletionCandidateOfClusterAutoscaler ToBeDeletedByClusterAutoscaler"
	" nvidia.com amd.com gpu.product karpenter.sh kubernetes.io beta.kubernetes.io "
	"node.kubernetes.io"
	" topology.kubernetes.io failure-domain.beta.kubernetes.io cluster-autoscaler.kubernetes.io"
	" apps.kubernetes.io statefulset.kubernetes.io pod-index pod-name hostname os arch zone "
	"region"
	" instance-type capacity-type nodepool registered initialized disrupted do-not-disrupt"
	" safe-to-evict scale-down-disabled unschedulable unreachable not-ready disk-pressure"
	" memory-pressure pid-pressure network-unavailable out-of-service ";

/* What follows one of these is a word of its own. In Slurm's lists, "-" denies a name. */
static const char *const prefixes[] = { "hugepages-", "attachable-volumes-", "limits.", "requests.",
	                                "-" };

/* A label whose key has one of these is not passed on to a new node; see place/offers.c. */
static const char *const particular[] = { "instance", "machine",   "gpu",     "nvidia",    "accel",
	                                  "pool",     "group",     "role",    "karpenter", "spot",
	                                  "capacity", "autoscale", "feature", "model" };

static bool
is_digits(const char *text, size_t size)
{
	return size && strspn(text, DIGITS) >= size;
}

/* A MIG profile such as "1g.10gb", a GPU that is built in, or a level of Slurm's topology. */
static bool
is_hardware(const char *word)
{
	const char *size = word + strspn(word, DIGITS);
	const char *level = cl_starts_with(word, "switch")  ? word + 6
	                    : cl_starts_with(word, "block") ? word + 5
	                                                    : NULL;

	return (level && strlen(level) < 3 && !level[strspn(level, DIGITS)]) ||
	       (size > word && cl_starts_with(size, "g.") &&
	        !strcmp(size + 2 + strspn(size + 2, DIGITS), "gb")) ||
	       cl_model_mig(&(struct cl_model){ 0 }, cl_intern(word));
}

const char *
cl_pseudonym(struct cl_pseudonyms *all, const char *text)
{
	if (!*text)
		return text;
	uint64_t *known = cl_map_put(&all->known, cl_intern(text));

	if (!*known && !all->is_closed)
		CL_PUSH(all->words, (cl_sym)(*known = cl_intern(text)));
	return *known ? cl_name((cl_sym)*known) : "n";
}

/* The number of an array's task or of a recurring job's run stays, and so does a MIG "+me". */
static void
add_word(struct cl_pseudonyms *all, struct cl_text *out, const char *word,
         bool (*keeps)(const char *), bool is_key)
{
	size_t digits = strspn(word, DIGITS);
	char before = out->count ? out->at[out->count - 1] : '\0';

	if (cl_is_listed(word, public_words) || is_hardware(word) || slurm_is_field_name(word) ||
	    (keeps && keeps(word)) || (before == '#' && !word[digits]) ||
	    (before == '+' && !strcmp(word, "me"))) {
		cl_text_puts(out, word);
		return;
	}
	for (size_t i = 0; i < CL_COUNT(prefixes); i++)
		if (cl_starts_with(word, prefixes[i])) {
			cl_text_puts(out, prefixes[i]);
			add_word(all, out, word + strlen(prefixes[i]), keeps, is_key);
			return;
		}
	if (digits && word[digits] == '_' &&
	    is_digits(word + digits + 1, strlen(word + digits + 1))) {
		cl_text_printf(out, "%s%s",
		               cl_pseudonym(all, cl_name(cl_intern_bytes(word, digits))),
		               word + digits);
		return;
	}
	if (is_key)
		cl_map_put(&all->in_keys, cl_intern(word));
	cl_text_puts(out, cl_pseudonym(all, word));
}

static const char *
rename_words(struct cl_pseudonyms *all, const char *text, bool (*keeps)(const char *), bool is_key)
{
	struct cl_text out = { 0 };

	if (cl_is_type_fact(text) || cl_is_listed(text, " @name @tenant @user @namespace @state "))
		return text;
	while (*text) {
		size_t size = strcspn(text, BETWEEN_WORDS);

		if (size)
			add_word(all, &out, cl_name(cl_intern_bytes(text, size)), keeps, is_key);
		else
			cl_text_putc(&out, text[size++]);
		text += size;
	}
	cl_sym renamed = cl_intern(cl_text_string(&out));

	cl_text_free(&out);
	return cl_name(renamed);
}

const char *
cl_rename(struct cl_pseudonyms *all, const char *text, bool (*keeps)(const char *))
{
	return rename_words(all, text, keeps, false);
}

const char *
cl_rename_key(struct cl_pseudonyms *all, const char *key)
{
	return rename_words(all, key, NULL, true);
}

bool
cl_is_type_fact(const char *key)
{
	const char *slash = strchr(key, '/'), *fact = slash ? slash + 1 : key;

	if (slash && !cl_is_listed(cl_name(cl_intern_bytes(key, (size_t)(slash - key))),
	                           " karpenter.k8s.aws karpenter.azure.com eks.amazonaws.com "))
		return false;
	return cl_starts_with(fact, "instance-") &&
	       cl_is_listed(fact + strlen("instance-"),
	                    " category generation family size cpu memory gpu-count gpu-name "
	                    "gpu-manufacturer gpu-memory hypervisor local-nvme network-bandwidth "
	                    "cpu-manufacturer ");
}

/* New nodes get or lose a label by what its key holds, so that much of the word is kept. */
static const char *
ending_of(const char *word)
{
	const char *domain = strstr(word, "kubernetes.io"), *mark = strstr(word, "hostname")
	                                                                    ? "-hostname"
	                                                            : strstr(word, "host") ? "-host"
	                                                                                   : "";

	for (size_t i = 0; i < CL_COUNT(particular) && !*mark; i++)
		mark = strstr(word, particular[i]) ? "-accel" : "";
	return cl_name(cl_internf(
		"%s%s", mark, domain && !domain[strlen("kubernetes.io")] ? ".kubernetes.io" : ""));
}

static int
compare_words(const void *a, const void *b)
{
	return strcmp(cl_name(*(const cl_sym *)a), cl_name(*(const cl_sym *)b));
}

void
cl_pseudonyms_close(struct cl_pseudonyms *all)
{
	int width = (int)strlen(cl_name(cl_internf("%zu", all->words.count)));

	CL_SORT(all->words, compare_words);
	CL_EACH (word, all->words)
		*cl_map_put(&all->known, *word) = cl_internf(
			"n%0*td%s", width, word - all->words.at + 1,
			cl_map_get(&all->in_keys, *word) ? ending_of(cl_name(*word)) : "");
	all->is_closed = true;
}

void
cl_text_pseudonyms(struct cl_text *text, const struct cl_pseudonyms *all)
{
	CL_EACH (word, all->words) {
		cl_text_printf(text, "%s\t", cl_name((cl_sym)*cl_map_get(&all->known, *word)));
		cl_text_printable(text, cl_name(*word));
		cl_text_putc(text, '\n');
	}
}

void
cl_pseudonyms_free(struct cl_pseudonyms *all)
{
	cl_map_free(&all->known);
	cl_map_free(&all->in_keys);
	CL_VEC_FREE(all->words);
}
