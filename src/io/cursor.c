#include "io/cursor.h"

#include <inttypes.h>
#include <string.h>

enum {
    LEAST_READ_AHEAD = 1 << 10,
    SHORT_SKIP = 1 << 12,
    WINDOW_SIZE = 1 << 16,
    VARINT_BITS = 70,
    LARGEST_FIELD_NUMBER = (1 << 29) - 1,
};

pf_cursor pf_cursor_start(pf_arena *arena, pf_extent input)
{
    size_t size = input.size < WINDOW_SIZE ? (size_t)input.size : WINDOW_SIZE;
    return (pf_cursor){.input = input, .window = pf_alloc(arena, size, 1), .read_ahead = 1 << 13};
}

/* After a long skip the next thing is probably another tensor to skip, so little is read ahead. */
static bool move_window(pf_cursor *cursor, pf_error *error)
{
    if (cursor->position - cursor->window_end > SHORT_SKIP)
        cursor->read_ahead = LEAST_READ_AHEAD;
    else if (cursor->read_ahead < WINDOW_SIZE)
        cursor->read_ahead *= 2;
    uint64_t left = cursor->input.size - cursor->position;
    size_t size = left < cursor->read_ahead ? (size_t)left : cursor->read_ahead;
    cursor->window_start = cursor->position;
    cursor->window_end = cursor->position + size;
    return pf_extent_read(cursor->input, cursor->position, cursor->window, size, error);
}

static bool in_window(const pf_cursor *cursor)
{
    return cursor->position >= cursor->window_start && cursor->position < cursor->window_end;
}

const uint8_t *pf_cursor_peek(const pf_cursor *cursor, uint64_t end)
{
    bool at_hand = in_window(cursor) && end <= cursor->window_end;
    return at_hand ? cursor->window + (cursor->position - cursor->window_start) : NULL;
}

bool pf_cursor_read(pf_cursor *cursor, void *bytes, size_t size, pf_error *error)
{
    for (size_t done = 0; done < size;) {
        if (!in_window(cursor) && !move_window(cursor, error))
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

static inline bool fits(const pf_cursor *cursor, uint64_t size, uint64_t end, pf_error *error)
{
    return size <= end - cursor->position ||
           PF_FAIL(error, POOLFIX_ERROR_MODEL,
                   "%s: %" PRIu64 " more bytes are due, and %" PRIu64 " are left",
                   end == cursor->input.size ? "the file is cut short"
                                             : "a field runs past the end of its message",
                   size, end - cursor->position);
}

static inline bool read_varint(pf_cursor *cursor, uint64_t end, uint64_t *number, pf_error *error)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < VARINT_BITS; shift += 7) {
        if (!fits(cursor, 1, end, error) || (!in_window(cursor) && !move_window(cursor, error)))
            return false;
        uint8_t byte = cursor->window[cursor->position++ - cursor->window_start];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = value;
            return true;
        }
    }
    return PF_FAIL(error, POOLFIX_ERROR_MODEL, "a number is longer than ten bytes");
}

bool pf_cursor_number(pf_cursor *cursor, unsigned wire_type, uint64_t end, uint64_t *number,
                      pf_error *error)
{
    if (wire_type == PF_WIRE_VARINT)
        return read_varint(cursor, end, number, error);
    uint8_t bytes[sizeof *number];
    size_t size = wire_type == PF_WIRE_FIXED32 ? 4 : 8;
    if (!fits(cursor, size, end, error) || !pf_cursor_read(cursor, bytes, size, error))
        return false;
    for (*number = 0; size > 0; size--)
        *number = *number << 8 | bytes[size - 1];
    return true;
}

/* Most records are a tag of one byte and a length or number of one byte. */
static bool read_short_record(pf_cursor *cursor, uint64_t end, pf_record *next)
{
    const uint8_t *head = pf_cursor_peek(cursor, cursor->position + 2);
    if (!head || (head[0] | head[1]) >= 0x80 || head[0] >> 3 == 0)
        return false;
    unsigned wire_type = head[0] & 7U;
    uint64_t last = cursor->position + 2 + (wire_type == PF_WIRE_BYTES ? head[1] : 0);
    if (last > end || (wire_type != PF_WIRE_BYTES && wire_type != PF_WIRE_VARINT))
        return false;
    *next = (pf_record){head[0], wire_type, cursor->position + 1, last, head[1], end};
    cursor->position += 2;
    return true;
}

bool pf_cursor_record(pf_cursor *cursor, uint64_t end, pf_record *next, pf_error *error)
{
    if (read_short_record(cursor, end, next))
        return true;
    if (!read_varint(cursor, end, &next->tag, error))
        return false;
    next->wire_type = next->tag & 7;
    next->start = cursor->position;
    next->message_end = end;
    bool known_type = next->wire_type <= PF_WIRE_BYTES || next->wire_type == PF_WIRE_FIXED32;
    if (!known_type || next->tag >> 3 == 0 || next->tag >> 3 > LARGEST_FIELD_NUMBER)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "no protobuf field starts here");

    bool has_length = next->wire_type == PF_WIRE_BYTES;
    bool read = has_length ? read_varint(cursor, end, &next->number, error) &&
                                 fits(cursor, next->number, end, error)
                           : pf_cursor_number(cursor, next->wire_type, end, &next->number, error);
    if (read)
        next->end = cursor->position + (has_length ? next->number : 0);
    return read;
}
