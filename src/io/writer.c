#include "io/writer.h"

#include "io/source.h"
#include "system/shortcut.h"

enum {
    BUFFER_SIZE = 1 << 18,
    SHORT_RUN = 1 << 12,
    LEAST_WEIGHTS_APART = 1 << 14, /* fewer are not worth a change of compression method */
    KERNEL_COPY_STEP = 1 << 25,    /* small enough to notice a request to stop */
};

bool pf_keep_going(const pf_model *model, pf_error *error)
{
    if (model->cancelled && model->cancelled(model->cancel_context))
        return PF_FAIL(error, POOLFIX_ERROR_IO, "interrupted");
    return true;
}

pf_writer pf_writer_start(pf_arena *arena, const pf_model *model, int fd, uint64_t size, bool gzip,
                          pf_error *error)
{
    size_t capacity = size < BUFFER_SIZE ? (size_t)size + 1 : BUFFER_SIZE;
    return (pf_writer){
        .model = model,
        .fd = fd,
        .compressor = gzip ? pf_compressor_new(arena, fd) : NULL,
        .buffer = pf_alloc(arena, capacity, 1),
        .capacity = capacity,
        .input = pf_cursor_start(arena, model->source->encoded),
        .error = error,
    };
}

static bool flush(pf_writer *writer, bool weights)
{
    size_t size = writer->used;
    writer->used = 0;
    if (!pf_keep_going(writer->model, writer->error))
        return false;
    if (writer->compressor)
        return pf_compressor_add(writer->compressor, writer->buffer, size, weights, writer->error);
    return pf_write_all(writer->fd, writer->buffer, size, writer->error);
}

static bool read_run(pf_writer *writer, pf_extent run)
{
    pf_cursor *input = &writer->input;
    uint8_t *room = writer->buffer + writer->used;
    if (run.memory || input->input.memory || run.fd != input->input.fd || run.size > SHORT_RUN)
        return pf_extent_read(run, 0, room, (size_t)run.size, writer->error);
    input->position = run.offset - input->input.offset;
    return pf_cursor_read(input, room, (size_t)run.size, writer->error);
}

static bool add_through_buffer(pf_writer *writer, pf_extent bytes, bool weights)
{
    for (uint64_t done = 0; done < bytes.size;) {
        if (writer->used == writer->capacity && !flush(writer, weights))
            return false;
        size_t room = writer->capacity - writer->used;
        size_t size = bytes.size - done < room ? (size_t)(bytes.size - done) : room;
        if (!read_run(writer, pf_extent_slice(bytes, done, size)))
            return false;
        writer->used += size;
        done += size;
    }
    return true;
}

/* Shortens `*bytes` by what the kernel copied. The buffer takes the rest, and finds any fault. */
static bool copy_in_kernel(pf_writer *writer, pf_extent *bytes)
{
    while (bytes->size > 0) {
        size_t step = bytes->size < KERNEL_COPY_STEP ? (size_t)bytes->size : KERNEL_COPY_STEP;
        size_t copied = pf_system_copy(bytes->fd, bytes->offset, writer->fd, step);
        if (copied == 0)
            break;
        if (!pf_keep_going(writer->model, writer->error))
            return false;
        *bytes = pf_extent_slice(*bytes, copied, bytes->size - copied);
    }
    return true;
}

bool pf_writer_add(pf_writer *writer, pf_extent bytes, bool weights)
{
    if (writer->compressor && weights && bytes.size >= LEAST_WEIGHTS_APART)
        return flush(writer, false) && add_through_buffer(writer, bytes, true) &&
               flush(writer, true);
    /* The kernel may clone a whole file. Off a block boundary it is slower than the buffer. */
    bool whole_file =
        !writer->compressor && !bytes.memory && bytes.offset == 0 && writer->used == 0;
    return (!whole_file || copy_in_kernel(writer, &bytes)) &&
           add_through_buffer(writer, bytes, false);
}

bool pf_writer_finish(pf_writer *writer)
{
    return flush(writer, false) &&
           (!writer->compressor || pf_compressor_finish(writer->compressor, writer->error));
}
