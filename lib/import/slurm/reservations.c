#include "import/slurm/reservations.h"

#include "base/json.h"
#include "import/slurm/keys.h"

#define DAY (24 * CL_HOUR)

/* One reservation, being written. */
struct writer {
	struct slurm_dump *dump;
	const struct slurm_machine *machine;
	struct slurm_row *row;
	struct cl_reservation record; /* its times and its "slurm" */
	struct cl_text json;
};

static bool
has_flag(const struct slurm_row *row, const char *flag)
{
	return cl_slurm_item(slurm_get(row, RESERVATION_FLAGS), flag);
}

/* A reservation's record has no place for what it leaves out, so the cluster's says it. */
static void
leave_out(const struct writer *writer, const char *what)
{
	cl_import_lose(writer->dump->import, writer->row->origin,
	               cl_name(cl_internf("reservation %s: %s", cl_name(writer->row->key), what)));
}

/* SLURM_TIME_FORMAT=relative prints a far date with no time of day, as in "6 Jun 2027". */
static bool
read_time(const struct slurm_dump *dump, const struct slurm_row *row, int field, cl_time *time)
{
	const char *text = cl_name(row->field[field]);
	struct cl_error unused;

	return (strchr(text, ':') || !strchr(text, ' ')) &&
	       cl_time_parse(text, dump->import->options.zone, time, &unused) == 0;
}

cl_time
slurm_last_active_start(const struct slurm_dump *dump)
{
	cl_time last = CL_UNSET, start;

	CL_EACH (row, dump->rows[SLURM_RESERVATION])
		if (cl_slurm_item(slurm_get(*row, RESERVATION_STATE), "ACTIVE") &&
		    read_time(dump, *row, RESERVATION_START, &start))
			last = CL_MAX(last, start);
	return last;
}

/* To leave one out would open its nodes, so a time that cannot be read is taken as the worst. */
static bool
read_span(struct writer *writer)
{
	struct cl_span *when = &writer->record.when;
	bool has_start = read_time(writer->dump, writer->row, RESERVATION_START, &when->start);

	if (!has_start)
		when->start = CL_UNSET;
	if (!read_time(writer->dump, writer->row, RESERVATION_END, &when->end) ||
	    when->end <= when->start)
		when->end = CL_FOREVER;
	if (has_start && when->end != CL_FOREVER)
		return true;
	slurm_flag(writer->dump, writer->row,
	           slurm_unreadable(writer->row, has_start ? RESERVATION_END : RESERVATION_START));
	return false;
}

/* Slurm moves it on when it ends, so the day that counts is the local one of its end. */
static void
read_recurrence(struct writer *writer, uint8_t *days)
{
	struct cl_reservation *record = &writer->record;
	bool at_weekends = has_flag(writer->row, "WEEKEND");
	cl_time offset = CL_SECOND * cl_zone_offset(writer->dump->import->options.zone,
	                                            record->when.end / CL_SECOND);
	int64_t shift = (record->when.end + offset) / DAY - record->when.start / DAY;

	record->days.at = days;
	for (int day = 0; day < 7 && (at_weekends || has_flag(writer->row, "WEEKDAY")); day++)
		if (((day + shift + 7) % 7 >= 5) == at_weekends)
			days[record->days.count++] = (uint8_t)day;
	record->every = has_flag(writer->row, "HOURLY")                        ? CL_HOUR
	                : has_flag(writer->row, "DAILY") || record->days.count ? DAY
	                : has_flag(writer->row, "WEEKLY")                      ? 7 * DAY
	                                                                       : 0;
}

static bool
is_intruder(const struct writer *writer, const struct cl_reservation *record,
            const struct slurm_job *run)
{
	cl_sym label = cl_slurm_label("reservation", cl_name(writer->row->key));

	if (run->start == CL_UNSET || run->request.reservation == writer->row->key ||
	    !cl_overlap(cl_occurrence(record, run->start),
	                (struct cl_span){ run->start, run->start + run->elapsed }))
		return false;
	CL_EACH (host, run->hosts) {
		const struct slurm_node *node = slurm_node_named(writer->machine, *host);

		if (node && cl_label_value(node->labels, label))
			return true;
	}
	return false;
}

/* Slurm shows only the coming occurrence. It held since the last job that ran against it. */
static void
reach_back(struct writer *writer)
{
	struct cl_reservation past = writer->record;
	cl_time first = CL_FOREVER, disproved = 0, shift = past.when.start / (7 * DAY) * 7 * DAY;
	struct slurm_job run = { 0 };

	past.when = (struct cl_span){ past.when.start - shift, past.when.end - shift };
	CL_EACH (row, writer->dump->rows[SLURM_RUN]) {
		if ((*row)->dropped || slurm_job_read(writer->dump, *row, &run))
			continue;
		first = CL_MIN(first, run.submit != CL_UNSET ? run.submit : run.start);
		if (is_intruder(writer, &past, &run))
			disproved = CL_MAX(disproved, run.start + run.elapsed);
	}
	CL_VEC_FREE(run.hosts);
	past.when =
		cl_occurrence(&past, CL_MAX(first, disproved + past.when.end - past.when.start));
	if (first != CL_FOREVER && past.when.start < writer->record.when.start)
		writer->record.when = past.when;
}

static void
write_times(struct writer *writer, bool is_log, cl_time now)
{
	const struct cl_reservation *record = &writer->record;
	uint8_t days[7];

	if (read_span(writer))
		read_recurrence(writer, days);
	if (is_log && record->every)
		reach_back(writer);
	cl_write_time(&writer->json, "start", record->when.start);
	if (record->when.end != CL_FOREVER)
		cl_json_thousandths(&writer->json, "end", record->when.end);
	if (record->every)
		cl_json_thousandths(&writer->json, "every", record->every);
	if (record->days.count)
		CL_JSON_STRINGS(&writer->json, "days", day, record->days, cl_day_names[*day]);
	writer->record.days.at = NULL;
	if (!has_flag(writer->row, "TIME_FLOAT") || record->every || record->when.start == CL_UNSET)
		return;
	if (now == CL_UNSET)
		leave_out(writer, "it floats, and the input does not show how far ahead");
	else
		cl_json_thousandths(&writer->json, "ahead", CL_MAX(record->when.start - now, 0));
}

static bool
is_under(const struct cl_model *model, const struct cl_tenant *tenant, const slurm_names *accounts)
{
	for (size_t depth = 0; tenant->parent != CL_NONE && depth < model->tenants.count; depth++) {
		tenant = &model->tenants.at[tenant->parent];
		if (CL_ANY(account, *accounts, *account == tenant->name))
			return true;
	}
	return false;
}

/* A list admits those that it names, or all but those with a minus. tree may add subaccounts. */
static void
select_listed(struct cl_text *text, const char *key, const char *list, const struct cl_model *tree)
{
	slurm_names names = { 0 };

	SLURM_EACH_ITEM (name, list)
		CL_PUSH(names, cl_intern(name + (*name == '-')));
	for (size_t i = 0; tree && i < tree->tenants.count; i++)
		if (!cl_slurm_text(tree->tenants.at[i].slurm, "user") &&
		    is_under(tree, &tree->tenants.at[i], &names))
			CL_PUSH(names, tree->tenants.at[i].name);
	slurm_select(text, key, list && *list != '-', &names);
	CL_VEC_FREE(names);
}

/* A list of users beside one of accounts names those users' own associations. */
static void
select_members(struct cl_text *text, const struct cl_model *model, cl_labels keys)
{
	const char *users = cl_slurm_text(keys, "Users"),
		   *accounts = cl_slurm_text(keys, "Accounts");
	bool is_exact = users && accounts && *users != '-' && *accounts != '-';

	select_listed(text, "@user", users, NULL);
	select_listed(text, "account", accounts, is_exact ? NULL : model);
}

static bool
is_for_root_alone(const struct slurm_dump *dump, const struct slurm_row *row)
{
	const char *users = slurm_get(row, RESERVATION_USERS);

	if (!users && !slurm_get(row, RESERVATION_GROUPS))
		users = slurm_get(row, RESERVATION_ACCOUNTS);
	return has_flag(row, "MAINT") && !slurm_get(row, RESERVATION_GROUPS) &&
	       (!users || strcmp(users, "root") == 0) &&
	       !CL_ANY(job, dump->rows[SLURM_JOB],
	               cl_slurm_item(slurm_get(*job, JOB_RESERVATION), cl_name(row->key)));
}

/* Whether the jobs of the other one may use the nodes of this. */
static bool
yields_to(const struct writer *writer, const struct slurm_row *other)
{
	const struct slurm_row *row = writer->row;

	if (is_for_root_alone(writer->dump, other))
		return false;
	return other == row ||
	       (!slurm_get(row, RESERVATION_CORES) && !slurm_get(row, RESERVATION_LICENSES) &&
	        (has_flag(other, "MAINT") ||
	         (has_flag(other, "OVERLAP") && !has_flag(row, "MAINT"))));
}

/* Adds the terms that every job in it must meet, and frees the text. */
static void
write_selector(struct writer *writer, const char *key, struct cl_text *text)
{
	select_listed(text, "qos", slurm_get(writer->row, RESERVATION_QOS), NULL);
	select_listed(text, "partition", slurm_get(writer->row, RESERVATION_PARTITIONS), NULL);
	cl_json_string(&writer->json, key, cl_text_string(text));
	cl_text_free(text);
}

static void
write_users(struct writer *writer, bool is_log)
{
	const struct cl_model *model = cl_import_model(writer->dump->import);
	const struct slurm_row *row = writer->row;
	bool attracts = has_flag(row, "MAGNETIC") && !has_flag(row, "TIME_FLOAT");
	struct cl_text text = { 0 };
	slurm_names guests = { 0 }, others = { 0 };

	if (attracts && slurm_get(row, RESERVATION_GROUPS)) {
		leave_out(writer, "it attracts the jobs of Groups, whose members are unknown");
		attracts = false;
	}
	CL_EACH (other, writer->dump->rows[SLURM_RESERVATION])
		if (yields_to(writer, *other))
			CL_PUSH(guests, (*other)->key);
		else
			CL_PUSH(others, (*other)->key);
	/* With both flags, a job that it attracts need not start during it. */
	if (attracts && has_flag(row, "FLEX")) {
		select_members(&text, model, writer->record.slurm);
		slurm_select(&text, "reservation", false, &others);
	} else if (guests.count == 1) {
		slurm_select_one(&text, "reservation", guests.at[0]);
	} else {
		slurm_select(&text, "reservation", true, &guests);
	}
	if (guests.count > 0)
		write_selector(writer, "for", &text);
	cl_text_clear(&text);
	if (attracts) {
		cl_text_puts(&text, "!reservation");
		select_members(&text, model, writer->record.slurm);
		write_selector(writer, "open_to", &text);
	}
	/* In a log, the name may be that of an earlier reservation. */
	if (!is_log && !has_flag(row, "FLEX") && !is_for_root_alone(writer->dump, row)) {
		slurm_select_one(&text, "reservation", row->key);
		cl_json_string(&writer->json, "binds", text.at);
	}
	cl_text_free(&text);
	CL_FREE_ALL(guests.at, others.at);
}

/* Slurm gives the cores of each node, and only the total of each GRES. */
static void
write_part(struct writer *writer, const char *entry, cl_amounts total, int64_t nodes)
{
	cl_sym name = slurm_next_item(&entry, " ");
	const struct slurm_node *node = slurm_node_named(writer->machine, name);
	struct cl_text text = { 0 };
	slurm_numbers cores = { 0 };

	if (!slurm_ranges(cl_name(slurm_next_item(&entry, " ")), &cores) || !cores.count) {
		leave_out(writer, slurm_unreadable(writer->row, RESERVATION_CORES));
	} else if (node) {
		cl_json_object(&writer->json, NULL);
		slurm_select_one(&text, "@name", name);
		cl_json_string(&writer->json, "nodes", text.at);
		cl_json_object(&writer->json, "resources");
		cl_json_real(&writer->json, "cpu",
		             (double)cores.count *
		                     cl_slurm_number(cl_slurm_text(node->slurm, "threads"), 1));
		CL_EACH (amount, total)
			cl_json_thousandths(&writer->json, cl_resource_name(amount->resource),
			                    (amount->value / CL_UNIT + nodes - 1) / nodes *
			                            CL_UNIT);
		cl_json_object_end(&writer->json);
		cl_json_object_end(&writer->json);
	}
	cl_text_free(&text);
	CL_VEC_FREE(cores);
}

static void
write_parts(struct writer *writer)
{
	const char *list = slurm_get(writer->row, RESERVATION_CORES);
	cl_amounts tres = { 0 }, gres = { 0 };
	int64_t nodes = 0;

	for (const char *rest = list; slurm_next_item(&rest, ";");)
		nodes++;
	if (nodes == 0)
		return;
	if (!slurm_tres(slurm_get(writer->row, RESERVATION_TRES), &tres))
		leave_out(writer, slurm_unreadable(writer->row, RESERVATION_TRES));
	CL_EACH (amount, tres)
		if (amount->resource > CL_NODES && !slurm_is_charge(amount->resource))
			slurm_add(&gres, amount->resource, amount->value);
	if (CL_ANY(amount, gres, amount->value % (nodes * CL_UNIT)))
		leave_out(writer, "its GRES do not divide among its nodes, and are rounded up");
	cl_json_array(&writer->json, "parts");
	for (cl_sym entry; (entry = slurm_next_item(&list, ";"));)
		write_part(writer, cl_name(entry), gres, nodes);
	cl_json_array_end(&writer->json);
}

static void
write_licenses(struct writer *writer)
{
	cl_amounts licenses = { 0 };

	if (!slurm_licenses(slurm_get(writer->row, RESERVATION_LICENSES), &licenses))
		leave_out(writer, slurm_unreadable(writer->row, RESERVATION_LICENSES));
	if (licenses.count > 0)
		slurm_write_amounts(&writer->json, "charges", licenses);
}

static int
emit(struct writer *writer, bool is_log, cl_time now, struct cl_error *err)
{
	const struct slurm_row *row = writer->row;
	struct cl_text nodes = { 0 };

	for (int field = RESERVATION_FLAGS; field <= RESERVATION_GROUPS; field++)
		if (slurm_get(row, field))
			slurm_label(&writer->record.slurm,
			            slurm_field_name(SLURM_RESERVATION, field), "%s",
			            slurm_get(row, field));
	cl_write_start(&writer->json, "reservation", row->key);
	slurm_select_one(&nodes, cl_name(cl_slurm_label("reservation", cl_name(row->key))), 0);
	cl_json_string(&writer->json, "nodes", nodes.at);
	cl_text_free(&nodes);
	write_times(writer, is_log, now);
	write_users(writer, is_log);
	write_parts(writer);
	write_licenses(writer);
	cl_json_labels(&writer->json, "slurm", writer->record.slurm);
	if (slurm_get(row, RESERVATION_DELAY))
		leave_out(writer,
		          "MaxStartDelay lets in jobs with --signal=R, which Slurm does not show");
	if (has_flag(row, "REPLACE"))
		leave_out(writer, "Flags=REPLACE");
	return slurm_emit(writer->dump, &writer->json, row->origin, err);
}

int
slurm_emit_reservations(struct slurm_dump *dump, const struct slurm_machine *machine, bool is_log,
                        cl_time now, struct cl_error *err)
{
	CL_EACH (row, dump->rows[SLURM_RESERVATION]) {
		struct writer writer = { dump, machine, *row, cl_blank_reservation, { 0 } };

		if (!(*row)->field[RESERVATION_NODES])
			slurm_drop(dump, *row, slurm_unreadable(*row, RESERVATION_NODES));
		else if (emit(&writer, is_log, now, err) < 0)
			return -1;
	}
	return 0;
}

static const struct cl_reservation *
named(const struct cl_model *model, cl_sym name)
{
	cl_id id = cl_model_find(model, CL_KIND_RESERVATION, name);

	return id == CL_NONE ? &cl_blank_reservation : &model->reservations.at[id];
}

bool
slurm_reservation_confines(const struct cl_model *model, cl_sym name)
{
	return !cl_slurm_flagged(named(model, name), "FLEX") &&
	       !cl_slurm_flagged(named(model, name), "ANY_NODES");
}

bool
slurm_reservation_is_short(const struct cl_model *model, cl_sym name, int64_t nodes, cl_time now)
{
	cl_sym label = cl_slurm_label("reservation", cl_name(name));

	return named(model, name)->name && cl_is_during(named(model, name), now) &&
	       slurm_reservation_confines(model, name) &&
	       nodes > CL_SUM(int64_t, node, model->nodes,
	                      cl_label_value(node->labels, label) != 0);
}

cl_time
slurm_reservation_opens(const struct cl_model *model, cl_sym name)
{
	return cl_slurm_flagged(named(model, name), "FLEX") ? CL_UNSET
	                                                    : named(model, name)->when.start;
}

const char *
slurm_reservation_refusal(const struct cl_model *model, struct slurm_request *request)
{
	const struct cl_reservation *reservation = named(model, request->reservation);
	const char *groups = cl_slurm_text(reservation->slurm, "Groups");
	struct cl_subject subject = { .user = request->user };
	const struct cl_selector *members = NULL;
	struct cl_text text = { 0 };
	struct cl_error unused;
	cl_labels keys = reservation->slurm;

	if (!reservation->name)
		return "Requested reservation is invalid";
	if (groups)
		slurm_unmodelled(request, "reservation %s is only for Groups=%s",
		                 cl_name(reservation->name), groups);
	if (request->account)
		slurm_label(&subject.labels, "account", "%s", cl_name(request->account));
	else
		keys = cl_labels_with(keys, cl_intern("Accounts"), 0);
	if (request->user && request->user != cl_intern("root"))
		select_members(&text, model, keys);
	cl_selector_parse(cl_text_string(&text), &members, &unused);
	cl_text_free(&text);
	return cl_selects(members, &subject) && !cl_slurm_flagged(reservation, "TIME_FLOAT")
	               ? NULL
	               : "Access denied to requested reservation";
}
