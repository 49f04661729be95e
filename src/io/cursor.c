#include "io/cursor.h"

#include <inttypes.h>
#include <string.h>

enum {
    LEAST_READ_AHEAD = 1 << 10,
    WINDOW_SIZE = 1 << 16,
    VARINT_BITS = 70,
};

pf_cursor pf_cursor_start(pf_arena *arena, pf_extent input)
{
    size_t size = input.size < WINDOW_SIZE ? (size_t)input.size : WINDOW_SIZE;
    return (pf_cursor){.input = input, .window = pf_alloc(arena, size, 1), .read_ahead = 1 << 13};
}

/* After a skip the next thing is probably another tensor to skip, so little is read ahead. */
static bool move_window(pf_cursor *cursor, pf_error *error)
{
    if (cursor->position != cursor->window_end)
        cursor->read_ahead = LEAST_READ_AHEAD;
    else if (cursor->read_ahead < WINDOW_SIZE)
        cursor->read_ahead *= 2;
    uint64_t left = cursor->input.size - cursor->position;
    size_t size = left < cursor->read_ahead ? (size_t)left : cursor->read_ahead;
    cursor->window_start = cursor->position;
    cursor->window_end = cursor->position + size;
    return pf_extent_read(cursor->input, cursor->position, cursor->window, size, error);
}

bool pf_cursor_read(pf_cursor *cursor, void *bytes, size_t size, pf_error *error)
{
    for (size_t done = 0; done < size;) {
        bool inside =
            cursor->position >= cursor->window_start && cursor->position < cursor->window_end;
        if (!inside && !move_window(cursor, error))
            return false;
        size_t available = (size_t)(cursor->window_end - cursor->position);
        size_t count = size - done < available ? size - done : available;
        memcpy((uint8_t *)bytes + done, cursor->window + (cursor->position - cursor->window_start),
               count);
        cursor->position += count;
        done += count;
    }
    return true;
}

void pf_cursor_overrun(const pf_cursor *cursor, uint64_t needed, uint64_t end, pf_error *error)
{
    pf_error_set(error, POOLFIX_ERROR_MODEL,
                 "%s: %" PRIu64 " more bytes are due, and %" PRIu64 " are left",
                 end == cursor->input.size ? "the file is cut short"
                                           : "a field runs past the end of its message",
                 needed, end - cursor->position);
}

bool pf_cursor_long_varint(pf_cursor *cursor, uint64_t end, uint64_t *value, pf_error *error)
{
    *value = 0;
    for (unsigned shift = 0; shift < VARINT_BITS; shift += 7) {
        uint8_t byte;
        if (cursor->position >= end) {
            pf_cursor_overrun(cursor, 1, end, error);
            return false;
        }
        if (!pf_cursor_read(cursor, &byte, 1, error))
            return false;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return PF_FAIL(error, POOLFIX_ERROR_MODEL, "a number is longer than ten bytes");
}
