/* Reads an extent from front to back through a small window, and can skip without reading. */
#ifndef POOLFIX_IO_CURSOR_H
#define POOLFIX_IO_CURSOR_H

#include "io/extent.h"

typedef struct pf_cursor {
    pf_extent input;
    uint64_t position;
    uint64_t window_start, window_end;
    uint8_t *window;
    size_t read_ahead;
} pf_cursor;

pf_cursor pf_cursor_start(pf_arena *arena, pf_extent input);

/* The caller has made sure that `size` bytes are left. */
bool pf_cursor_read(pf_cursor *cursor, void *bytes, size_t size, pf_error *error);

/* Reads a protobuf varint that must finish before the offset `end`. */
bool pf_cursor_long_varint(pf_cursor *cursor, uint64_t end, uint64_t *value, pf_error *error);

/* The same, and quick for one byte, which most tags and lengths are. */
static inline bool pf_cursor_varint(pf_cursor *cursor, uint64_t end, uint64_t *value,
                                    pf_error *error)
{
    uint64_t at = cursor->position;
    if (at < end && at >= cursor->window_start && at < cursor->window_end) {
        *value = cursor->window[at - cursor->window_start];
        if (*value < 0x80) {
            cursor->position++;
            return true;
        }
    }
    return pf_cursor_long_varint(cursor, end, value, error);
}

/* Fails because `needed` bytes do not fit before `end`. */
void pf_cursor_overrun(const pf_cursor *cursor, uint64_t needed, uint64_t end, pf_error *error);

static inline uint64_t pf_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

#endif
