#include "io/gzip.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    CHUNK_SIZE = 1 << 16,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* zlib's way to ask for a gzip wrapper */
    MEMORY_LEVEL = 8,
    MADE_ON_UNIX = 3,
};

/* zlib allocates from the arena, so that a stream needs no ending when an error unwinds. */
static void *allocate(void *arena, uInt count, uInt size)
{
    return pf_alloc(arena, count, size);
}

static void keep(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

static z_stream stream_in(pf_arena *arena)
{
    return (z_stream){.zalloc = allocate, .zfree = keep, .opaque = arena};
}

typedef struct expander {
    z_stream stream;
    pf_extent input;
    uint64_t position; /* how much of `input` has been read */
    uint8_t in[CHUNK_SIZE], out[CHUNK_SIZE];
} expander;

/* Afterwards no input is available only at the end of the file. */
static bool refill(expander *gzip, pf_error *error)
{
    if (gzip->stream.avail_in > 0)
        return true;
    uint64_t left = gzip->input.size - gzip->position;
    uInt size = left < CHUNK_SIZE ? (uInt)left : CHUNK_SIZE;
    if (!pf_extent_read(gzip->input, gzip->position, gzip->in, size, error))
        return false;
    gzip->position += size;
    gzip->stream.next_in = gzip->in;
    gzip->stream.avail_in = size;
    return true;
}

static bool expand_member(expander *gzip, pf_byte_sink sink, void *context, pf_error *error)
{
    z_stream *stream = &gzip->stream;
    for (int result = Z_OK; result != Z_STREAM_END;) {
        if (!refill(gzip, error))
            return false;
        stream->next_out = gzip->out;
        stream->avail_out = CHUNK_SIZE;
        result = inflate(stream, Z_NO_FLUSH);
        uint64_t place = gzip->position - stream->avail_in;
        if (result == Z_BUF_ERROR)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "byte %" PRIu64 ": the gzip data is cut short", place);
        if (result != Z_OK && result != Z_STREAM_END)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "byte %" PRIu64 ": the gzip data is damaged (%s)", place,
                           stream->msg ? stream->msg : zError(result));
        if (!sink(context, gzip->out, CHUNK_SIZE - stream->avail_out, error))
            return false;
    }
    return true;
}

/* Archivers may pad a member with zeros. */
static bool skip_padding(expander *gzip, pf_error *error)
{
    while (refill(gzip, error)) {
        if (gzip->stream.avail_in == 0 || *gzip->stream.next_in != 0)
            return true;
        gzip->stream.next_in++;
        gzip->stream.avail_in--;
    }
    return false;
}

bool pf_gzip_expand(pf_arena *arena, pf_extent compressed, pf_byte_sink sink, void *context,
                    pf_error *error)
{
    pf_arena *scratch = pf_arena_child(arena);
    expander *gzip = PF_NEW(scratch, expander);
    gzip->stream = stream_in(scratch);
    gzip->input = compressed;
    if (inflateInit2(&gzip->stream, GZIP_WINDOW_BITS) != Z_OK)
        pf_arena_exhausted(scratch);
    bool done;
    do {
        inflateReset(&gzip->stream);
        done = expand_member(gzip, sink, context, error) && skip_padding(gzip, error);
    } while (done && gzip->stream.avail_in > 0);
    pf_arena_free(scratch);
    return done;
}

struct pf_compressor {
    z_stream stream;
    gz_header header;
    int fd;
    bool weights;
    uint8_t out[CHUNK_SIZE];
};

pf_compressor *pf_compressor_new(pf_arena *arena, int fd)
{
    pf_compressor *compressor = PF_NEW(arena, pf_compressor);
    compressor->stream = stream_in(arena);
    compressor->fd = fd;
    if (deflateInit2(&compressor->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        pf_arena_exhausted(arena);
    /* So that every system writes the same bytes. */
    compressor->header.os = MADE_ON_UNIX;
    deflateSetHeader(&compressor->stream, &compressor->header);
    compressor->stream.next_out = compressor->out;
    compressor->stream.avail_out = CHUNK_SIZE;
    return compressor;
}

static bool drain(pf_compressor *compressor, int flush, pf_error *error)
{
    z_stream *stream = &compressor->stream;
    bool full;
    do {
        deflate(stream, flush);
        full = stream->avail_out == 0;
        if (!pf_write_all(compressor->fd, compressor->out, CHUNK_SIZE - stream->avail_out, error))
            return false;
        stream->next_out = compressor->out;
        stream->avail_out = CHUNK_SIZE;
    } while (full);
    return true;
}

bool pf_compressor_add(pf_compressor *compressor, const uint8_t *bytes, size_t size, bool weights,
                       pf_error *error)
{
    if (weights != compressor->weights) {
        if (!drain(compressor, Z_BLOCK, error))
            return false;
        /* Weights hardly repeat, except as runs of zeros. */
        deflateParams(&compressor->stream, Z_DEFAULT_COMPRESSION,
                      weights ? Z_RLE : Z_DEFAULT_STRATEGY);
        compressor->weights = weights;
    }
    compressor->stream.next_in = bytes;
    compressor->stream.avail_in = (uInt)size;
    return drain(compressor, Z_NO_FLUSH, error);
}

bool pf_compressor_finish(pf_compressor *compressor, pf_error *error)
{
    return drain(compressor, Z_FINISH, error);
}
