/* Where a model's bytes are, and the spans that stand for the payloads left there. */
#ifndef POOLFIX_IO_SOURCE_H
#define POOLFIX_IO_SOURCE_H

#include "base/map.h"
#include "io/extent.h"
#include "io/model.h"
#include "system/file.h"

/* A payload of this size or more stays in the file. Its `data` then points to a pf_span. */
enum {
    PF_SPAN_MIN_SIZE = 256
};

typedef struct pf_span {
    uint64_t offset, size;
} pf_span;

/* Spans never move, and lie in a few blocks, so that a pointer to one is known by its address. */
typedef struct pf_span_block {
    struct pf_span_block *next;
    size_t count, capacity;
    pf_span spans[];
} pf_span_block;

typedef struct pf_source {
    pf_extent stored;  /* the input as it came */
    pf_extent encoded; /* the protobuf: the same, unless the input is gzip */
    bool compressed;
    bool is_file;
    pf_file_status status; /* of that file, when it was opened */
    pf_file_status saved;  /* of the file that the latest save put in its place */
    const char *path;      /* NULL for a stream or for memory */
    const char *real_path; /* the same without links, if that could be found */
    pf_span_block *spans;  /* in the order of the file */
    struct pf_external *external;
    const pf_error *read_failure; /* a tensor could not be read, so conclusions are unsafe */
} pf_source;

/* Each sets up `model->source`, spooling what cannot be read at an offset. */
bool pf_source_open_path(pf_model *model, const char *path, pf_error *error);
bool pf_source_open_fd(pf_model *model, int fd, pf_error *error);
bool pf_source_open_bytes(pf_model *model, const void *bytes, size_t size, pf_error *error);

pf_span *pf_source_add_span(pf_model *model, uint64_t offset, uint64_t size);

/* The bytes of a payload field, whether it is a span or in memory. */
pf_extent pf_source_payload(const pf_source *source, const uint8_t *data, size_t size);

#endif
