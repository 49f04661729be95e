/* Reads protobuf's wire format from an extent, through a small window. Setting `position` skips
 * without reading. Each `end` is the offset that a value must not pass. */
#ifndef POOLFIX_IO_CURSOR_H
#define POOLFIX_IO_CURSOR_H

#include "io/extent.h"

enum {
    PF_WIRE_VARINT = 0,
    PF_WIRE_FIXED64 = 1,
    PF_WIRE_BYTES = 2,
    PF_WIRE_FIXED32 = 5,
    PF_RECORD_HEAD_SIZE = 20, /* the longest tag, and the longest number or length */
};

typedef struct pf_cursor {
    pf_extent input;
    uint64_t position;
    uint64_t window_start, window_end;
    uint8_t *window;
    size_t read_ahead;
} pf_cursor;

/* One field as it stands in the file. */
typedef struct pf_record {
    uint64_t tag;
    unsigned wire_type;
    uint64_t start;       /* just after the tag */
    uint64_t end;         /* of the value */
    uint64_t number;      /* the value, or the length of PF_WIRE_BYTES */
    uint64_t message_end; /* of the message that holds it */
} pf_record;

pf_cursor pf_cursor_start(pf_arena *arena, pf_extent input);

/* The bytes up to `end`, until the next read. NULL unless the window happens to hold them. */
const uint8_t *pf_cursor_peek(const pf_cursor *cursor, uint64_t end);

/* The caller has made sure that `size` bytes are left. */
bool pf_cursor_read(pf_cursor *cursor, void *bytes, size_t size, pf_error *error);

bool pf_cursor_number(pf_cursor *cursor, unsigned wire_type, uint64_t end, uint64_t *number,
                      pf_error *error);

/* Reads a tag, and a number or a length. The cursor stops before the bytes of a length. */
bool pf_cursor_record(pf_cursor *cursor, uint64_t end, pf_record *next, pf_error *error);

#endif
