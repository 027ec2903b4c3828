/* What kubectl prints for people. */
#include <strings.h>

#include "base/quantity.h"
#include "import/kube/read/pod.h"

/* The line that clsched-kube(7) gives. */
#define DUMP                                                                                       \
	"kubectl get nodes,pods,ns,svc,pdb,pc,runtimeclass,quota,limits,"                          \
	"deploy,rs,rc,sts,ds,jobs,cronjobs,hpa,pv,pvc,sc,csinodes,"                                \
	"deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates -A -o json"

enum { MAX_COLUMNS = 16, LONGEST_HEADER = 512, ABSENT = MAX_COLUMNS };

struct row {
	const char *cells[MAX_COLUMNS];
	size_t count;
};

/* The columns of kubectl top, each ABSENT or an index. */
struct header {
	size_t count, namespace, name, cpu, memory;
	bool of_nodes, by_container;
};

static struct row
split(char *line)
{
	struct row row = { 0 };
	char *rest;

	for (char *cell = strtok_r(line, " \t\r", &rest); cell && row.count < MAX_COLUMNS;
	     cell = strtok_r(NULL, " \t\r", &rest))
		row.cells[row.count++] = cell;
	return row;
}

static size_t
column(const struct row *row, const char *title)
{
	for (size_t i = 0; i < row->count; i++)
		if (strcasecmp(row->cells[i], title) == 0)
			return i;
	return ABSENT;
}

static bool
parse_header(const struct row *row, struct header *header)
{
	struct header found = {
		.count = row->count,
		.namespace = column(row, "NAMESPACE"),
		.by_container = column(row, "POD") != ABSENT,
		.cpu = column(row, "CPU(cores)"),
		.memory = column(row, "MEMORY(bytes)"),
		.of_nodes = column(row, "CPU%") != ABSENT || column(row, "CPU(%)") != ABSENT,
	};

	found.name = column(row, found.by_container ? "POD" : "NAME");
	if (found.name == ABSENT || found.cpu == ABSENT || found.memory == ABSENT)
		return false;
	*header = found;
	return true;
}

/* What the first row of other output shows it to be, or NULL. */
static const char *
other_output(const struct row *row)
{
	const char *first = row->count ? row->cells[0] : "";

	if ((strcmp(first, "NAME") == 0 || strcmp(first, "NAMESPACE") == 0) &&
	    column(row, "AGE") != ABSENT)
		return "a table from kubectl get, which leaves out requests and rules";
	if (row->count == 2 && strcmp(first, "Name:") == 0)
		return "from kubectl describe, which is for people and has no fixed form";
	if (row->count == 1 && (strncmp(first, "pod/", 4) == 0 || strncmp(first, "node/", 5) == 0))
		return "a list of names from kubectl get -o name";
	if (row->count >= 3 && strcmp(first, "No") == 0 && strcmp(row->cells[1], "resources") == 0)
		return "kubectl's word that it found nothing";
	return NULL;
}

bool
kube_recognises_text(const struct cl_import *import, const char *head, size_t size)
{
	char line[LONGEST_HEADER] = "";
	struct header header;

	for (; size && *head && strchr(" \t\r\n", *head); size--)
		head++;
	memcpy(line, head, CL_MIN(size, sizeof(line) - 1));
	line[strcspn(line, "\n")] = '\0';
	struct row row = split(line);
	return parse_header(&row, &header) || other_output(&row);
}

static struct kube_usage *
usage_for(struct kube *kube, const struct header *header, const struct row *row,
          struct cl_origin origin)
{
	struct kube_usage fresh = { .meta.origin = origin }, *usage;
	struct kube_ref *ref = &fresh.meta.self;

	ref->kind = cl_intern(header->of_nodes ? "NodeMetrics" : "PodMetrics");
	ref->id = cl_intern(row->cells[header->name]);
	if (header->namespace != ABSENT)
		ref->id = kube_qualify(cl_intern(row->cells[header->namespace]), ref->id);
	if (!(usage = kube_find_ref(kube, KUBE_USAGE, *ref))) {
		usage = cl_arena_copy(&kube->arena, &fresh, sizeof(fresh));
		kube_store(kube, KUBE_USAGE, usage, false);
	}
	return usage;
}

/* --sum ends a table with a rule, and then totals that have no name. */
static bool
is_total(const struct row *row)
{
	return row->count <= 3 && (row->cells[0][0] == '_' ||
	                           (row->count == 2 && strchr("0123456789", row->cells[0][0]) &&
	                            strstr(row->cells[1], "Mi")));
}

static int
read_row(struct kube *kube, const struct header *header, const struct row *row,
         struct cl_origin origin, struct cl_error *err)
{
	struct cl_amount amounts[] = { { .resource = CL_CPU }, { .resource = CL_MEMORY } };

	if (row->count != header->count)
		return cl_error_set(err, "%zu columns, but the header has %zu", row->count,
		                    header->count);
	if (row->cells[header->cpu][0] == '<') {
		cl_import_skip(kube->import, origin, "kubectl top had no figures");
		return 0;
	}
	if (cl_quantity_parse(row->cells[header->cpu], 0, &amounts[0].value, err) < 0)
		return cl_error_prefix(err, "CPU(cores)");
	/* kubectl always writes Mi, so bare digits mean that the line was cut. */
	if (!strchr(row->cells[header->memory], 'i'))
		return cl_error_set(err, "MEMORY(bytes): \"%s\" has no unit such as Mi",
		                    row->cells[header->memory]);
	if (cl_quantity_parse(row->cells[header->memory], 0, &amounts[1].value, err) < 0)
		return cl_error_prefix(err, "MEMORY(bytes)");
	struct kube_usage *usage = usage_for(kube, header, row, origin);
	if (usage->rows && !(header->by_container && usage->meta.origin.file == origin.file))
		return cl_error_set(err, "the usage of %s is also at %s:%zu",
		                    cl_name(usage->meta.self.id), usage->meta.origin.file,
		                    usage->meta.origin.line);
	usage->amounts =
		kube_amounts_sum(usage->amounts, cl_amounts_share(amounts, CL_COUNT(amounts)));
	usage->rows++;
	return 0;
}

static int
read_line(struct kube *kube, struct header *header, char *line, struct cl_origin origin,
          struct cl_error *err)
{
	struct row row = split(line);
	const char *other = other_output(&row);

	if (!row.count || parse_header(&row, header))
		return 0;
	if (other)
		return cl_error_set(err, "this is %s; run: " DUMP, other);
	if (!header->count)
		return cl_error_set(err, "expected the header of kubectl top");
	return is_total(&row) ? 0 : read_row(kube, header, &row, origin, err);
}

int
kube_read_text(struct cl_import *import, void *kube, struct cl_source *source, struct cl_error *err)
{
	struct header header = { 0 };

	for (;;) {
		struct cl_origin origin = cl_source_origin(source);
		size_t size;
		char *line;
		int status = cl_source_read_line(source, &line, &size, err);

		if (status <= 0)
			return status;
		kube_open(kube, import, origin);
		if (read_line(kube, &header, line, origin, err) < 0)
			return cl_error_prefix(err, "%s:%zu", origin.file, origin.line);
	}
}
