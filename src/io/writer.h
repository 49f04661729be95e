/* A buffered stream of bytes to a descriptor, plain or gzip, or to memory. */
#ifndef POOLFIX_IO_WRITER_H
#define POOLFIX_IO_WRITER_H

#include "io/extent.h"
#include "io/gzip.h"
#include "io/model.h"

/* After a failure every call does nothing, and pf_writer_finish returns false. */
typedef struct pf_writer {
    const pf_model *model; /* says when to give up */
    int fd;                /* -1 when `buffer` is the destination */
    pf_compressor *compressor;
    uint8_t *buffer;
    size_t used, capacity;
    bool failed;
    pf_error *error;
} pf_writer;

/* `size` is how many bytes will be added. */
pf_writer pf_writer_to_fd(pf_arena *arena, const pf_model *model, int fd, uint64_t size, bool gzip,
                          pf_error *error);
pf_writer pf_writer_to_memory(const pf_model *model, uint8_t *memory, size_t size, pf_error *error);

void pf_writer_add(pf_writer *writer, pf_extent bytes, bool weights);
bool pf_writer_finish(pf_writer *writer);

/* False, with an error, once the model's owner has asked to stop. */
bool pf_keep_going(const pf_model *model, pf_error *error);

#endif
