#include "io/source.h"

#include "base/text.h"
#include "io/bounds.h"
#include "io/gzip.h"
#include "io/path.h"
#include "io/sniff.h"

/* An unlinked temporary file that gives a stream the offsets that spans need. */
typedef struct spool {
    pf_extent filled;
    bool may_be_gzip;
    pf_sniffer sniffer;
} spool;

static bool open_spool(pf_arena *arena, spool *file, pf_error *error)
{
    pf_path_buffer room;
    const char *folder = pf_scratch_folder(&room);
    const char *action = pf_format(arena, "cannot make a temporary file in %s", folder);
    int *fd = pf_descriptor_slot(arena);
    *fd = pf_file_create_scratch(folder);
    if (*fd < 0)
        return PF_FAIL_ERRNO(error, action);
    file->filled = (pf_extent){.fd = *fd};
    return true;
}

static bool add_to_spool(void *context, const uint8_t *bytes, size_t size, pf_error *error)
{
    spool *file = context;
    if (file->filled.size == 0 && file->may_be_gzip && pf_is_gzip(bytes, size))
        file->sniffer.lost = true;
    if (!pf_sniff_piece(&file->sniffer, bytes, size, error))
        return false;
    file->filled.size += size;
    if (file->filled.size > PF_LIMIT_FILE_BYTES)
        return PF_FAIL(error, POOLFIX_ERROR_LIMIT, "%s past protobuf's limit of 2 GiB",
                       file->may_be_gzip ? "the stream runs" : "the gzip data expands");
    if (pf_write_all(file->filled.fd, bytes, size, error))
        return true;
    pf_error_prefix(error, "temporary file (" PF_SCRATCH_VARIABLE " chooses its folder)");
    return false;
}

static bool spool_stream(pf_arena *arena, int fd, pf_extent *spooled, pf_error *error)
{
    spool file = {.may_be_gzip = true};
    if (!open_spool(arena, &file, error))
        return false;
    const size_t capacity = 1 << 16;
    uint8_t *buffer = pf_alloc(arena, capacity, 1);
    size_t count;
    do {
        if (!pf_read_some(fd, buffer, capacity, &count, error) ||
            !add_to_spool(&file, buffer, count, error))
            return false;
    } while (count > 0);
    *spooled = file.filled;
    return true;
}

static bool expand_if_compressed(pf_model *model, pf_error *error)
{
    pf_source *source = model->source;
    source->encoded = source->stored;
    uint8_t magic[2];
    if (source->stored.size < sizeof magic)
        return true;
    if (!pf_extent_read(source->stored, 0, magic, sizeof magic, error))
        return false;
    source->compressed = pf_is_gzip(magic, sizeof magic);
    if (!source->compressed)
        return true;

    spool file = {0};
    if (!open_spool(model->arena, &file, error) ||
        !pf_gzip_expand(model->arena, source->stored, add_to_spool, &file, error))
        return false;
    source->encoded = file.filled;
    return true;
}

/* `fd` belongs to the model. */
static bool open_descriptor(pf_model *model, int fd, pf_error *error)
{
    pf_source *source = model->source = PF_NEW(model->arena, pf_source);
    if (!pf_file_stat_open(fd, &source->status))
        return PF_FAIL_ERRNO(error, "cannot read");
    if (source->status.kind == PF_FILE_FOLDER)
        return PF_FAIL(error, POOLFIX_ERROR_IO, "this is a folder, not a model");

    int64_t start = source->status.kind == PF_FILE_REGULAR ? pf_file_position(fd) : -1;
    source->is_file = start >= 0 && start <= source->status.size;
    if (source->is_file)
        source->stored =
            (pf_extent){NULL, fd, (uint64_t)start, (uint64_t)(source->status.size - start)};
    else if (!spool_stream(model->arena, fd, &source->stored, error))
        return false;
    return expand_if_compressed(model, error);
}

bool pf_source_open_path(pf_model *model, const char *path, pf_error *error)
{
    int *fd = pf_descriptor_slot(model->arena);
    *fd = pf_file_open(path, PF_FILE_READ);
    if (*fd < 0)
        return PF_FAIL_ERRNO(error, "cannot open");
    if (!open_descriptor(model, *fd, error))
        return false;
    if (model->source->is_file) {
        model->source->path = pf_copy_string(model->arena, path);
        model->source->real_path = pf_path_resolve(model->arena, path);
    }
    return true;
}

bool pf_source_open_fd(pf_model *model, int fd, pf_error *error)
{
    int *own = pf_descriptor_slot(model->arena);
    *own = pf_file_duplicate(fd);
    if (*own < 0)
        return PF_FAIL_ERRNO(error, "cannot read");
    return open_descriptor(model, *own, error);
}

bool pf_source_open_bytes(pf_model *model, const void *bytes, size_t size, pf_error *error)
{
    model->source = PF_NEW(model->arena, pf_source);
    model->source->stored = (pf_extent){.memory = size > 0 ? bytes : "", .size = size};
    return expand_if_compressed(model, error);
}

bool pf_model_check_input(const pf_model *model, pf_error *error)
{
    const pf_source *source = model->source;
    if (source->read_failure) {
        *error = *source->read_failure;
        return false;
    }
    pf_file_status now;
    if (!source->is_file)
        return true;
    if (!pf_file_stat_open(source->stored.fd, &now))
        return PF_FAIL_ERRNO(error, "cannot read");
    if (pf_file_unchanged(&source->status, &now))
        return true;
    return PF_FAIL(error, POOLFIX_ERROR_IO, "the input %s while it was being read",
                   now.size < source->status.size ? "shrank" : "changed");
}

pf_span *pf_source_add_span(pf_model *model, uint64_t offset, uint64_t size)
{
    pf_span_block **link = &model->source->spans;
    size_t capacity = 64;
    for (; *link && (*link)->count == (*link)->capacity; link = &(*link)->next)
        capacity *= 4;
    if (!*link) {
        *link = pf_alloc(model->arena, 1, sizeof(pf_span_block) + capacity * sizeof(pf_span));
        (*link)->capacity = capacity;
    }
    pf_span *span = &(*link)->spans[(*link)->count++];
    *span = (pf_span){offset, size};
    return span;
}

pf_extent pf_source_payload(const pf_source *source, const uint8_t *data, size_t size)
{
    const pf_span_block *block = source && size >= PF_SPAN_MIN_SIZE ? source->spans : NULL;
    for (; block; block = block->next) {
        size_t index = ((uintptr_t)data - (uintptr_t)block->spans) / sizeof(pf_span);
        if (index < block->count)
            return pf_extent_slice(source->encoded, block->spans[index].offset, size);
    }
    return (pf_extent){.memory = size > 0 ? data : (const uint8_t *)"", .size = size};
}
