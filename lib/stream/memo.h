/*
 * Records repeat themselves, and parsing is most of the cost of reading them. An object is put
 * together from the trees of values that came before, and only the new ones go to jansson.
 */
#ifndef CL_STREAM_MEMO_H
#define CL_STREAM_MEMO_H

#include <jansson.h>

#include "stream/frame.h"

/* The tree that jansson would give. NULL for anything unusual, which includes every error. */
json_t *cl_memo_parse(struct cl_slice object);
/* 0 unless the tree is a kept one. Its address then stands for its value, in that generation. */
uint64_t cl_memo_generation(const json_t *);
/* Makes room if the memo is full. No tree from cl_memo_parse may be in use. */
void cl_memo_tidy(void);

#endif
