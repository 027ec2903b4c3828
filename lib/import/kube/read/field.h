/*
 * Typed access to one Kubernetes object. A path is keys joined by dots. A field that is absent or
 * null, like every field of a NULL parent, reads as NULL, 0 or the fallback. So does a field of the
 * wrong type, after the reader has kept the first such fault: callers read on and check once.
 */
#pragma once

#include "import/importer.h"
#include "stream/parse.h"

/* In one list inside an object, such as its containers. Some lists are matched pair by pair. */
enum { KUBE_MAX_OBJECTS = 2000 };

struct kube_reader {
	struct kube *kube;
	const json_t *root;
	const struct kube_meta *meta; /* of root */
	struct cl_error *err;
	struct cl_map *read; /* the members that it has asked for, or NULL if nobody cares */
	bool failed;
	cl_syms unknown; /* fields that may be rules; the cluster notes those that no record takes
	                  */
};

/* Visits the items of an array, which may be NULL. */
#define KUBE_EACH_ITEM(item, array)                                                                \
	for (const json_t *item##_array = (array), *item = NULL; item##_array;                     \
	     item##_array = NULL)                                                                  \
		for (size_t item##_index = 0;                                                      \
		     ((item) = json_array_get(item##_array, item##_index)); item##_index++)

/* Records a fault in the member key of parent, which is somewhere under the root. */
void kube_fail(struct kube_reader *, const json_t *parent, const char *key, const char *format, ...)
	CL_PRINTF(4, 5);
/*
 * Warns of the keys of a manifest's object that are near misses of these, or that belong at another
 * level, and adds them to unknown. The list starts and ends with a space.
 */
void kube_check_spelling(struct kube_reader *, const json_t *object, const char *keys);
/* The same, for a live object too, and for any key but these, which are all that Kubernetes has. */
void kube_check_fields(struct kube_reader *, const json_t *object, const char *keys);
/* Checks the spelling at the top level of a pod, a controller or a template. */
void kube_check_outline(struct kube_reader *, const json_t *object);

enum kube_interest { KUBE_PRESENCE = 1, KUBE_VALUE };

/* Puts a member in the object's excerpt. Whoever goes around these functions must call it. */
void kube_note_read(struct kube_reader *, const json_t *parent, const char *key, size_t length,
                    enum kube_interest);
/* A member of any type, or NULL. The key may have dots in it. */
const json_t *kube_member(struct kube_reader *, const json_t *object, const char *key);
const json_t *kube_object(struct kube_reader *, const json_t *parent, const char *path);
/* An array whose items are all objects. */
const json_t *kube_objects(struct kube_reader *, const json_t *parent, const char *path);
/* "" if absent, as in Go. */
const char *kube_text(struct kube_reader *, const json_t *parent, const char *path);
bool kube_text_is(struct kube_reader *, const json_t *parent, const char *path, const char *word);
/* 0 if absent or empty. */
cl_sym kube_sym(struct kube_reader *, const json_t *parent, const char *path);
cl_sym kube_required_sym(struct kube_reader *, const json_t *parent, const char *path);
cl_syms kube_syms(struct kube_reader *, const json_t *parent, const char *path);
/* The index of the field's value among words, which end with NULL; 0 if absent. */
int kube_choice(struct kube_reader *, const json_t *parent, const char *path,
                const char *const *words);
bool kube_flag(struct kube_reader *, const json_t *parent, const char *path, bool fallback);
int64_t kube_integer(struct kube_reader *, const json_t *parent, const char *path,
                     int64_t fallback);
/* An integer from 0 to INT32_MAX. */
int64_t kube_count(struct kube_reader *, const json_t *parent, const char *path, int64_t fallback);
/* A count, or a percentage up to most. Its value is CL_UNSET if absent. */
struct cl_portion kube_portion(struct kube_reader *, const json_t *parent, const char *key,
                               int64_t most);
/* These two are CL_UNSET if absent. flags are those of cl_quantity_parse. */
cl_time kube_time(struct kube_reader *, const json_t *parent, const char *path);
cl_qty kube_quantity(struct kube_reader *, const json_t *parent, const char *path, unsigned flags);
cl_amounts kube_amounts(struct kube_reader *, const json_t *parent, const char *path,
                        unsigned flags);
/* For a key that may have dots in it. Null is zero, as in Go. */
cl_qty kube_member_quantity(struct kube_reader *, const json_t *object, const char *key,
                            unsigned flags);
/* The number of a resource that the member key of parent names. */
size_t kube_resource(struct kube_reader *, const json_t *parent, const char *key, cl_sym name);
/* Whether the field is there and is not empty, zero or false. */
bool kube_is_set(struct kube_reader *, const json_t *parent, const char *path);
cl_labels kube_labels(struct kube_reader *, const json_t *parent, const char *path);
/* One annotation of the object, or "". The others are never looked at. */
const char *kube_annotation(struct kube_reader *, const json_t *object, const char *key);
/* The item of status.conditions with this type if its status is "True", else NULL. */
const json_t *kube_condition(struct kube_reader *, const char *type);
