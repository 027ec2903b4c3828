/* Digests of pod templates, which are blind to what the API server fills in or respells. */
#pragma once

#include "import/kube/read/field.h"

#define KUBE_TEMPLATE_HASH "pod-template-hash"
#define KUBE_REVISION_HASH "controller-revision-hash"

/* Any change that makes a controller replace its pods gives another. */
cl_sym kube_revision(const json_t *template);
/* A revision for a template of which only this text is known. */
cl_sym kube_revision_from(const char *text);
/*
 * A digest of each part of a pod or template that admission leaves alone: a label, a container, a
 * volume. Admission adds parts, so a pod has all of its template's and more.
 */
cl_syms kube_parts(const json_t *pod_or_template);
/* Whether a pod can have that part only from its template. */
bool kube_is_written_part(cl_sym part);
