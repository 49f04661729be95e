/* Builds the renderer's JSON document with jansson.
 *
 * Each value joins its parent as soon as it is made, so running out of memory loses nothing.
 * A NULL key appends to an array. */
#ifndef POOLFIX_REPORT_DOCUMENT_H
#define POOLFIX_REPORT_DOCUMENT_H

#include <jansson.h>

#include "report/render.h"

/* An object or array in the making. */
typedef struct pf_json {
    pf_arena *arena;
    json_t *value;
} pf_json;

/* The root object, made on the first call. */
pf_json pf_json_root(pf_renderer *renderer);
void pf_json_write(pf_renderer *renderer);
/* The whole document, for a renderer without a sink. */
const char *pf_json_text(pf_renderer *renderer);

/* A member that is already there; of an array, the first. */
pf_json pf_json_member(pf_json parent, const char *key);

pf_json pf_json_object(pf_json parent, const char *key);
pf_json pf_json_array(pf_json parent, const char *key);
/* NULL gives null. */
void pf_json_string(pf_json parent, const char *key, const char *string);
void pf_json_strings(pf_json parent, const char *key, const pf_words *strings);
void pf_json_count(pf_json parent, const char *key, size_t count);
void pf_json_bool(pf_json parent, const char *key, bool truth);

#endif
