/* gzip in both directions, streamed in bounded memory. */
#ifndef POOLFIX_IO_GZIP_H
#define POOLFIX_IO_GZIP_H

#include "io/extent.h"

typedef bool (*pf_byte_sink)(void *context, const uint8_t *bytes, size_t size, pf_error *error);

static inline bool pf_is_gzip(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

/* Hands the contents of every member to `sink`. */
bool pf_gzip_expand(pf_arena *arena, pf_extent compressed, pf_byte_sink sink, void *context,
                    pf_error *error);

typedef struct pf_compressor pf_compressor;

pf_compressor *pf_compressor_new(pf_arena *arena, int fd);
/* `weights` picks a method that is several times faster, and as good on trained numbers. */
bool pf_compressor_add(pf_compressor *compressor, const uint8_t *bytes, size_t size, bool weights,
                       pf_error *error);
bool pf_compressor_finish(pf_compressor *compressor, pf_error *error);

#endif
