#include "import/kube/read/spec.h"

#include "base/quantity.h"

enum { DEFAULT_GRACE_SECONDS = 30 };

/* All those of a PodSpec. */
static const char spec_fields[] =
	" activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig "
	"dnsPolicy"
	" enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers"
	" hostname hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os "
	"overhead"
	" preemptionPolicy priority priorityClassName readinessGates resourceClaims resources"
	" restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup "
	"securityContext"
	" serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain"
	" terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes workloadRef ";

/* In the order of enum cl_effect. */
static const char *const effects[] = { "", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL };

cl_taints
kube_read_taints(struct kube_reader *reader, const json_t *parent, const char *path)
{
	CL_VEC(struct cl_taint) taints = { 0 };
	cl_taints shared;

	KUBE_EACH_ITEM (item, kube_objects(reader, parent, path)) {
		struct cl_taint taint = {
			.key = kube_required_sym(reader, item, "key"),
			.value = cl_intern(kube_text(reader, item, "value")),
			.effect = (enum cl_effect)kube_choice(reader, item, "effect", effects),
		};

		kube_check_fields(reader, item, " key value effect timeAdded ");
		kube_required_sym(reader, item, "effect");
		CL_PUSH(taints, taint);
	}
	KUBE_TAKE(shared, taints);
	return shared;
}

static void
limit_toleration(cl_toleration_limits *limits, struct cl_taint toleration, cl_time time)
{
	CL_VEC(struct cl_toleration_limit) all = { 0 };

	CL_APPEND(all, *limits);
	CL_PUSH(all, (struct cl_toleration_limit){ .toleration = toleration, .time = time });
	KUBE_TAKE(*limits, all);
}

static cl_taints
read_tolerations(struct kube_reader *reader, const json_t *items, cl_toleration_limits *limits,
                 cl_syms *unmodelled)
{
	enum { EQUAL, EXISTS };
	static const char *const operators[] = { "Equal", "Exists", "Lt", "Gt", NULL };
	CL_VEC(struct cl_taint) tolerations = { 0 };
	cl_taints shared;

	KUBE_EACH_ITEM (item, items) {
		int64_t seconds = kube_integer(reader, item, "tolerationSeconds", INT64_MAX);
		int op = kube_choice(reader, item, "operator", operators);
		struct cl_taint toleration = {
			.key = kube_sym(reader, item, "key"),
			.value = op == EQUAL ? cl_intern(kube_text(reader, item, "value")) : 0,
			.effect = (enum cl_effect)kube_choice(reader, item, "effect", effects),
		};

		kube_check_fields(reader, item, " key operator value effect tolerationSeconds ");
		/* Only the first toleration that matches a taint counts. */
		if (seconds != INT64_MAX && op <= EXISTS &&
		    !cl_tolerates((cl_taints){ tolerations.at, tolerations.count }, &toleration))
			limit_toleration(limits, toleration,
			                 CL_MIN(CL_MAX(seconds, 0), INT32_MAX) * CL_SECOND);
		if (!toleration.key && op != EXISTS)
			kube_fail(reader, item, "operator", "must be Exists when there is no key");
		else if (op > EXISTS)
			*unmodelled = cl_syms_with(*unmodelled,
			                           cl_intern("a toleration that compares numbers"));
		else
			CL_PUSH(tolerations, toleration);
	}
	KUBE_TAKE(shared, tolerations);
	return shared;
}

cl_taints
kube_read_tolerations(struct kube_reader *reader, const json_t *parent, const char *path,
                      cl_syms *unmodelled)
{
	return read_tolerations(reader, kube_objects(reader, parent, path),
	                        &(cl_toleration_limits){ 0 }, unmodelled);
}

void
kube_tolerate_for(struct kube_spec *spec, struct cl_taint toleration, cl_time time)
{
	if (time != CL_FOREVER && !cl_tolerates(spec->tolerations, &toleration))
		limit_toleration(&spec->tolerate_for, toleration, time);
	spec->tolerations = kube_tolerations_with(spec->tolerations, (cl_taints){ &toleration, 1 });
}

cl_taints
kube_tolerations_with(cl_taints tolerations, cl_taints more)
{
	CL_VEC(struct cl_taint) all = { 0 };

	CL_APPEND(all, tolerations);
	CL_EACH (toleration, more)
		if (!cl_tolerates(tolerations, toleration))
			CL_PUSH(all, *toleration);
	KUBE_TAKE(tolerations, all);
	return tolerations;
}

const struct kube_spec *
kube_spec_with_unmodelled(const struct kube_spec *spec, cl_sym rule)
{
	struct kube_spec copy = *spec;

	copy.unmodelled = cl_syms_with(copy.unmodelled, rule);
	return cl_share(&copy, sizeof(copy));
}

int32_t
kube_read_access(struct kube_reader *reader, const json_t *spec)
{
	static const char *const modes[] = { "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
		                             "ReadWriteOncePod" };
	cl_syms named = kube_syms(reader, spec, "accessModes");
	int32_t access = 0;

	for (size_t i = 0; i < CL_COUNT(modes); i++)
		access |= cl_syms_have(named, cl_intern(modes[i])) << i;
	return access;
}

struct kube_mount
kube_read_claim_template(struct kube_reader *reader, const json_t *claim, cl_sym name)
{
	const json_t *spec = kube_object(reader, claim, "spec");
	const char *old = kube_annotation(reader, claim, "volume.beta.kubernetes.io/storage-class");
	const char *class =
		*old ? old : json_string_value(kube_member(reader, spec, "storageClassName"));

	return (struct kube_mount){
		.claim = name,
		.class = class ? cl_intern(class) : 0,
		.bytes = kube_quantity(reader, spec, "resources.requests.storage", CL_SATURATE),
		.volumes = kube_read_selector(reader, spec, "selector"),
		.access = kube_read_access(reader, spec),
		.is_block = kube_text_is(reader, spec, "volumeMode", "Block"),
		.has_template = true,
		.attributes_class = kube_sym(reader, spec, "volumeAttributesClassName"),
	};
}

static struct kube_mount
read_ephemeral(struct kube_reader *reader, const json_t *volume, const json_t *claim)
{
	struct kube_mount mount =
		kube_read_claim_template(reader, claim, kube_required_sym(reader, volume, "name"));

	mount.ephemeral = true;
	return mount;
}

static void
read_volumes(struct kube_reader *reader, const json_t *json, struct kube_spec *spec)
{
	/* The scheduler checks these for conflicts and attach limits, with no claim to go by. */
	static const char *const disks[] = { "awsElasticBlockStore", "azureDisk", "cinder",
		                             "gcePersistentDisk",    "iscsi",     "rbd" };
	CL_VEC(struct kube_mount) mounts = { 0 };

	KUBE_EACH_ITEM (volume, kube_objects(reader, json, "volumes")) {
		cl_sym claim = kube_sym(reader, volume, "persistentVolumeClaim.claimName");
		const json_t *own = kube_object(reader, volume, "ephemeral.volumeClaimTemplate");

		if (claim)
			CL_PUSH(mounts, (struct kube_mount){ .claim = claim });
		else if (own)
			CL_PUSH(mounts, read_ephemeral(reader, volume, own));
		for (size_t i = 0; i < CL_COUNT(disks); i++)
			if (kube_member(reader, volume, disks[i]))
				spec->unmodelled =
					cl_syms_with(spec->unmodelled,
				                     cl_internf("an inline %s volume", disks[i]));
	}
	KUBE_TAKE(spec->mounts, mounts);
}

/* The API server refuses a container that names a claim which its pod does not list. */
static void
check_claim_users(struct kube_reader *reader, const json_t *containers,
                  const struct kube_spec *spec)
{
	KUBE_EACH_ITEM (container, containers)
		KUBE_EACH_ITEM (item, kube_objects(reader, container, "resources.claims")) {
			cl_sym name = kube_sym(reader, item, "name");

			if (!CL_ANY(source, spec->device_claims, source->name == name))
				kube_fail(reader, item, "name",
				          "is not among the pod's resourceClaims");
		}
}

static void
read_claim_sources(struct kube_reader *reader, const json_t *json, struct kube_spec *spec)
{
	CL_VEC(struct kube_claim_source) sources = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, json, "resourceClaims")) {
		struct kube_claim_source source = { kube_required_sym(reader, item, "name"),
			                            kube_sym(reader, item, "resourceClaimName"),
			                            kube_sym(reader, item,
			                                     "resourceClaimTemplateName") };

		kube_check_fields(reader, item,
		                  " name resourceClaimName resourceClaimTemplateName ");
		if (!source.claim != !source.template)
			CL_PUSH(sources, source);
		else
			spec->unmodelled = cl_syms_with(
				spec->unmodelled,
				cl_intern("a resource claim that does not have one source"));
	}
	KUBE_TAKE(spec->device_claims, sources);
	if (reader->meta->live || reader->meta->recalled ||
	    spec->device_claims.count <
	            json_array_size(kube_objects(reader, json, "resourceClaims")))
		return;
	check_claim_users(reader, kube_objects(reader, json, "containers"), spec);
	check_claim_users(reader, kube_objects(reader, json, "initContainers"), spec);
}

static cl_time
read_seconds(struct kube_reader *reader, const json_t *json, const char *key, cl_time fallback)
{
	int64_t seconds = kube_integer(reader, json, key, CL_UNSET);

	if (seconds == CL_UNSET)
		return fallback;
	/* The API server takes a negative period for one second. */
	return (seconds < 0 ? 1 : CL_MIN(seconds, INT32_MAX)) * CL_SECOND;
}

const struct kube_spec *
kube_read_spec(struct kube_reader *reader, const json_t *json, const json_t *status)
{
	struct kube_spec spec = { 0 };
	cl_syms outside = reader->unknown;

	reader->unknown = (cl_syms){ 0 };
	kube_check_fields(reader, json, spec_fields);
	spec.priority = kube_integer(reader, json, "priority", CL_UNSET);
	spec.priority_class = kube_sym(reader, json, "priorityClassName");
	spec.never_preempts = kube_text_is(reader, json, "preemptionPolicy", "Never");
	spec.runtime_class = kube_sym(reader, json, "runtimeClassName");
	spec.scheduler = kube_sym(reader, json, "schedulerName");
	spec.gated = json_array_size(kube_objects(reader, json, "schedulingGates")) > 0;
	spec.host_network = kube_flag(reader, json, "hostNetwork", false);
	spec.grace = read_seconds(reader, json, "terminationGracePeriodSeconds",
	                          DEFAULT_GRACE_SECONDS * CL_SECOND);
	spec.deadline = read_seconds(reader, json, "activeDeadlineSeconds", CL_UNSET);
	spec.tolerations = read_tolerations(reader, kube_objects(reader, json, "tolerations"),
	                                    &spec.tolerate_for, &spec.unmodelled);
	kube_read_containers(reader, json, status, &spec);
	kube_read_affinity(reader, json, &spec);
	read_volumes(reader, json, &spec);
	read_claim_sources(reader, json, &spec);
	/* Version 1.35 named a pod's gang so; later ones have schedulingGroup. */
	if (kube_object(reader, json, "workloadRef"))
		spec.unmodelled = cl_syms_with(spec.unmodelled, cl_intern("workloadRef"));
	CL_EACH (field, reader->unknown)
		spec.unmodelled = cl_syms_with(spec.unmodelled, *field);
	reader->unknown = outside;
	return cl_share(&spec, sizeof(spec));
}
