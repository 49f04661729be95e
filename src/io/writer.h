/* A buffered stream of bytes to a descriptor, plain or gzip. */
#ifndef POOLFIX_IO_WRITER_H
#define POOLFIX_IO_WRITER_H

#include "io/cursor.h"
#include "io/gzip.h"
#include "io/model.h"

typedef struct pf_writer {
    const pf_model *model; /* says when to give up */
    int fd;
    pf_compressor *compressor;
    uint8_t *buffer;
    size_t used, capacity;
    pf_cursor input; /* reads ahead for short runs, of which each node may have one */
    pf_error *error;
} pf_writer;

/* `size` is how many bytes will be added. */
pf_writer pf_writer_start(pf_arena *arena, const pf_model *model, int fd, uint64_t size, bool gzip,
                          pf_error *error);

bool pf_writer_add(pf_writer *writer, pf_extent bytes, bool weights);
bool pf_writer_finish(pf_writer *writer);

/* False, with an error, once the model's owner has asked to stop. */
bool pf_keep_going(const pf_model *model, pf_error *error);

#endif
