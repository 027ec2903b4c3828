/* Which plugins a profile runs: multiPoint over the defaults, and each extension point over that.
 */
#include "import/kube/scheduler/profile.h"

static const char points[] = " multiPoint preEnqueue queueSort preFilter filter postFilter preScore"
			     " score reserve permit preBind bind postBind ";

/* The defaults that neither filter nor score, or whose filter has nothing left to refuse. */
static const char *const other_defaults[] = { "SchedulingGates",   "PrioritySort",  "NodeName",
	                                      "DefaultPreemption", "DefaultBinder", NULL };

struct plugin {
	cl_sym name;
	int64_t weight;
};

typedef CL_VEC(struct plugin) plugin_vec;

struct reading {
	struct kube_reader *reader;
	const json_t *plugins;
	plugin_vec everywhere; /* what multiPoint leaves on */
	struct kube_profile *profile;
};

/* -1 if it is none of them. */
static int
index_among(const char *const *names, cl_sym name)
{
	for (int i = 0; names[i]; i++)
		if (kube_sym_is(name, names[i]))
			return i;
	return -1;
}

static struct plugin *
find(plugin_vec plugins, cl_sym name)
{
	for (size_t i = 0; i < plugins.count; i++)
		if (plugins.at[i].name == name)
			return &plugins.at[i];
	return NULL;
}

static void
doubt(struct reading *reading, cl_sym rule)
{
	cl_unmodelled_add(&reading->profile->record.unmodelled, rule);
}

static plugin_vec
read_list(struct reading *reading, const char *point, const char *key)
{
	struct kube_reader *reader = reading->reader;
	const json_t *set = kube_object(reader, reading->plugins, point);
	plugin_vec list = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, set, key)) {
		kube_check_fields(reader, item, " name weight ");
		CL_PUSH(list, (struct plugin){ kube_required_sym(reader, item, "name"),
		                               kube_integer(reader, item, "weight", 0) });
	}
	return list;
}

static bool
is_disabled(plugin_vec disabled, cl_sym name)
{
	return find(disabled, name) || find(disabled, cl_intern("*"));
}

/* A default that is listed again keeps its place, but not its weight. */
static void
merge_defaults(struct reading *reading)
{
	const char *const *const groups[] = { cl_filter_plugins, cl_score_plugins, other_defaults };
	plugin_vec enabled = read_list(reading, "multiPoint", "enabled");
	plugin_vec disabled = read_list(reading, "multiPoint", "disabled");

	for (size_t group = 0; group < CL_COUNT(groups); group++)
		for (const char *const *each = groups[group]; *each; each++) {
			cl_sym name = cl_intern(*each);
			int score = index_among(cl_score_plugins, name);

			if (!is_disabled(disabled, name) && !find(reading->everywhere, name))
				CL_PUSH(reading->everywhere,
				        (struct plugin){
						name,
						score < 0 ? 0 : cl_blank_profile.weights[score] });
		}
	CL_EACH (plugin, enabled) {
		struct plugin *known = find(reading->everywhere, plugin->name);

		if (known)
			*known = *plugin;
		else
			CL_PUSH(reading->everywhere, *plugin);
	}
	CL_FREE_ALL(enabled.at, disabled.at);
}

/* In the order that they run, with those of multiPoint that have no part at this point. */
static plugin_vec
plugins_at(struct reading *reading, const char *point)
{
	plugin_vec enabled = read_list(reading, point, "enabled");
	plugin_vec disabled = read_list(reading, point, "disabled"), all = { 0 };

	CL_EACH (plugin, enabled)
		if (find(reading->everywhere, plugin->name) && !is_disabled(disabled, plugin->name))
			CL_PUSH(all, *plugin);
	CL_EACH (plugin, reading->everywhere)
		if (!is_disabled(disabled, plugin->name) && !find(all, plugin->name))
			CL_PUSH(all, *plugin);
	CL_EACH (plugin, enabled)
		if (!find(all, plugin->name))
			CL_PUSH(all, *plugin);
	CL_FREE_ALL(enabled.at, disabled.at);
	return all;
}

static bool
runs(struct reading *reading, const char *point, const char *name)
{
	plugin_vec plugins = plugins_at(reading, point);
	bool found = find(plugins, cl_intern(name));

	free(plugins.at);
	return found;
}

/* Coscheduling keeps to the PodGroups, which are read as gangs. */
static bool
is_known(cl_sym name)
{
	return index_among(cl_filter_plugins, name) >= 0 ||
	       index_among(cl_score_plugins, name) >= 0 || index_among(other_defaults, name) >= 0 ||
	       kube_sym_is(name, "Coscheduling");
}

static void
doubt_unknown_plugins(struct reading *reading)
{
	for (const char *at = points + 1; *at; at = strchr(at, ' ') + 1) {
		const char *point = cl_name(cl_intern_bytes(at, strcspn(at, " ")));
		plugin_vec enabled = read_list(reading, point, "enabled");

		kube_check_fields(reading->reader,
		                  kube_object(reading->reader, reading->plugins, point),
		                  " enabled disabled ");
		CL_EACH (plugin, enabled)
			if (!is_known(plugin->name))
				doubt(reading, cl_internf("the plugin %s", cl_name(plugin->name)));
		free(enabled.at);
	}
}

static void
read_filters(struct reading *reading)
{
	static const char self_sufficient[] =
		" NodeUnschedulable TaintToleration NodeAffinity NodeVolumeLimits VolumeZone ";
	plugin_vec plugins = plugins_at(reading, "filter");
	CL_VEC(uint8_t) filters = { 0 };

	CL_EACH (plugin, plugins) {
		const char *name = cl_name(plugin->name);
		int filter = index_among(cl_filter_plugins, plugin->name);

		if (filter < 0)
			continue;
		CL_PUSH(filters, (uint8_t)filter);
		if (!cl_is_listed(name, self_sufficient) && !runs(reading, "preFilter", name))
			doubt(reading, cl_internf("%s, which fails without its preFilter", name));
	}
	KUBE_TAKE(reading->profile->record.filters, filters);
	free(plugins.at);
}

static void
read_weights(struct reading *reading)
{
	static const char prepared[] = " TaintToleration PodTopologySpread InterPodAffinity ";
	plugin_vec plugins = plugins_at(reading, "score");

	for (size_t i = 0; i < CL_SCORE_PLUGINS; i++) {
		const char *name = cl_score_plugins[i];
		const struct plugin *plugin = find(plugins, cl_intern(name));
		int64_t weight = !plugin ? 0 : plugin->weight ? plugin->weight : 1;
		int32_t *kept = &reading->profile->record.weights[i];

		*kept = (int32_t)CL_MAX(0, CL_MIN(weight, CL_MAX_PLUGIN_WEIGHT));
		if (*kept != weight)
			doubt(reading,
			      cl_internf("a weight of %lld for %s", (long long)weight, name));
		if (plugin && cl_is_listed(name, prepared) && !runs(reading, "preScore", name))
			doubt(reading, cl_internf("%s, which fails without its preScore", name));
	}
	free(plugins.at);
}

static bool
allocates(struct reading *reading, enum cl_filter_plugin filter)
{
	return cl_profile_runs(&reading->profile->record, filter) &&
	       runs(reading, "reserve", cl_filter_plugins[filter]) &&
	       runs(reading, "preBind", cl_filter_plugins[filter]);
}

void
kube_read_plugins(struct kube_reader *reader, const json_t *json, struct kube_profile *profile)
{
	struct reading reading = { reader, kube_object(reader, json, "plugins"),
		                   .profile = profile };

	kube_check_fields(reader, reading.plugins, points);
	merge_defaults(&reading);
	doubt_unknown_plugins(&reading);
	read_filters(&reading);
	read_weights(&reading);
	if (!runs(&reading, "queueSort", "PrioritySort") &&
	    !runs(&reading, "queueSort", "Coscheduling"))
		doubt(&reading, cl_intern("a queue without PrioritySort"));
	if (!runs(&reading, "bind", "DefaultBinder"))
		doubt(&reading, cl_intern("binding without DefaultBinder"));
	profile->never_preempts = !runs(&reading, "postFilter", "DefaultPreemption");
	profile->skips_claims = !allocates(&reading, CL_FILTER_CLAIMS);
	profile->skips_volumes = !allocates(&reading, CL_FILTER_VOLUME_BINDING);
	for (int i = CL_FILTER_VOLUME_RESTRICTIONS; i <= CL_FILTER_VOLUME_ZONE; i++)
		profile->skips_volumes |= !cl_profile_runs(&profile->record, i);
	free(reading.everywhere.at);
}
