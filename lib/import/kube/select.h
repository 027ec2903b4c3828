/* Kubernetes' label selectors and node selector terms as the model's selectors. */
#ifndef CL_IMPORT_KUBE_SELECT_H
#define CL_IMPORT_KUBE_SELECT_H

#include "import/kube/kube.h"

const struct cl_selector *kube_select_all(void);
const struct cl_selector *kube_select_none(void);
/* Both match nothing if there is no value. */
const struct cl_selector *kube_select_among(const char *key, cl_syms values);
const struct cl_selector *kube_select_one(const char *key, cl_sym value);
const struct cl_selector *kube_select_labels(cl_labels);
/* What both match, without repeats. NULL matches everything; the result is never NULL. */
const struct cl_selector *kube_select_both(const struct cl_selector *, const struct cl_selector *);
/* Also requires op, CL_IN or CL_NOT_IN, of each of keys that labels has a value for. */
const struct cl_selector *kube_select_like(const struct cl_selector *, cl_labels, cl_syms keys,
                                           enum cl_operator op);
/* Alternatives that hold where one of a and one of b do. An empty list always holds. */
cl_selectors kube_select_product(cl_selectors a, cl_selectors b);
cl_selectors kube_select_only(const struct cl_selector *);
/* The same alternatives, as one where they differ only in a label's value. None matches nothing. */
cl_selectors kube_select_any(cl_selectors);

/* A LabelSelector, or NULL if it is absent. */
const struct cl_selector *kube_read_selector(struct kube_reader *, const json_t *parent,
                                             const char *path);
/* A map of labels that a node must have. */
const struct cl_selector *kube_read_node_labels(struct kube_reader *, const json_t *parent,
                                                const char *path);
const struct cl_selector *kube_read_node_term(struct kube_reader *, const json_t *term);
/* A NodeSelector's terms; empty if it is absent. */
cl_selectors kube_read_node_terms(struct kube_reader *, const json_t *parent, const char *path);

#endif
