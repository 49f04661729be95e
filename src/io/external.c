#include "io/external.h"

#include <errno.h>
#include <inttypes.h>

#include "base/checked.h"
#include "base/text.h"
#include "io/element.h"

enum {
    LONGEST_LOCATION = 4096
};

typedef struct reference {
    const char *location;
    int64_t offset;
    int64_t length; /* -1 when neither the file nor the type says */
} reference;

static bool parse_size(const Onnx__StringStringEntryProto *entry, int64_t *size, pf_error *error)
{
    const char *text = pf_or_empty(entry->value);
    bool valid = *text != '\0';
    *size = 0;
    for (const char *digit = text; valid && *digit; digit++)
        valid = *digit >= '0' && *digit <= '9' && pf_mul(*size, 10, size) &&
                pf_add(*size, *digit - '0', size);
    return valid ||
           PF_FAIL(error, POOLFIX_ERROR_MODEL,
                   "the external data's %s, \"%.40s\", is not a number of bytes", entry->key, text);
}

static int64_t length_by_type(const Onnx__TensorProto *tensor)
{
    int64_t element_size = (int64_t)pf_element_size(tensor->data_type);
    int64_t count;
    int64_t length;
    if (element_size > 0 && pf_tensor_count(tensor, &count) && pf_mul(count, element_size, &length))
        return length;
    return -1;
}

static bool parse_reference(const Onnx__TensorProto *tensor, reference *parsed, pf_error *error)
{
    *parsed = (reference){.length = length_by_type(tensor)};
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
        if (pf_equal(entry->key, "location"))
            parsed->location = entry->value;
        if (pf_equal(entry->key, "offset") && !parse_size(entry, &parsed->offset, error))
            return false;
        if (pf_equal(entry->key, "length") && !parse_size(entry, &parsed->length, error))
            return false;
    }
    if (!parsed->location || !*parsed->location)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "its external data has no location");
    if (strlen(parsed->location) > LONGEST_LOCATION)
        return PF_FAIL(error, POOLFIX_ERROR_LIMIT, "its location is longer than %d bytes",
                       LONGEST_LOCATION);
    return true;
}

static pf_external *start_listing(pf_model *model)
{
    pf_arena *arena = model->arena;
    pf_external *external = PF_NEW(arena, pf_external);
    external->open_fd = pf_descriptor_slot(arena);
    const char *path = model->source->path;
    if (path) {
        const char *real_path = model->source->real_path;
        external->folder = pf_path_resolve(arena, pf_path_folder(arena, path));
        external->linked_folder = real_path ? pf_path_folder(arena, real_path) : external->folder;
    }
    return external;
}

/* A link may lead to the folder that the model's own link leads to, as in a Hugging Face cache.
 * Any other would let a downloaded model have a private file copied into the output. */
static bool locate(pf_model *model, pf_data_file *file, pf_error *error)
{
    const pf_external *external = model->source->external;
    if (!external->folder)
        return true;
    const char *action = pf_format(model->arena, "cannot read the data file %s", file->location);
    file->path = pf_path_resolve(
        model->arena, pf_format(model->arena, "%s/%s", external->folder, file->location));
    if (!file->path)
        return errno == ENOENT || errno == ENOTDIR || PF_FAIL_ERRNO(error, action);
    if (!pf_file_stat(file->path, &file->status))
        return PF_FAIL_ERRNO(error, action);
    if (file->status.kind != PF_FILE_REGULAR)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "the data file %s is not a regular file",
                       file->location);
    if (!pf_path_is_inside(file->path, external->folder) &&
        !pf_path_is_inside(file->path, external->linked_folder))
        return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                       "the data file %s is a link that escapes the model's folder",
                       file->location);
    return true;
}

/* Past a link, ".." leads a runtime to another folder than the spelling suggests. */
static bool check_detours(pf_model *model, size_t first, const char *location, pf_error *error)
{
    const pf_external *external = model->source->external;
    for (size_t i = first; external->folder && i < external->detours.count; i++) {
        const char *detour = external->detours.items[i];
        pf_file_status status;
        if (pf_file_stat_entry(pf_format(model->arena, "%s/%s", external->folder, detour),
                               &status) &&
            status.kind == PF_FILE_LINK)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "the data file %s escapes the model's folder through the link %s",
                           location, detour);
    }
    return true;
}

/* A model travels between systems, so a location that escapes on one is refused on all. */
static const char *confine(pf_model *model, const char *location, pf_error *error)
{
    if (pf_path_is_rooted(location) || pf_path_climbs_out(location)) {
        pf_error_set(error, POOLFIX_ERROR_MODEL, "the data file %s %s", location,
                     pf_path_is_rooted(location)
                         ? "has an absolute path, outside the model's folder"
                         : "escapes the model's folder");
        return NULL;
    }
    pf_paths *detours = &model->source->external->detours;
    size_t known = detours->count;
    const char *plain = pf_path_simplify(model->arena, location, detours);
    return check_detours(model, known, location, error) ? plain : NULL;
}

static pf_data_file *list_file(pf_model *model, const char *location, pf_error *error)
{
    pf_external *external = model->source->external;
    pf_data_file *file = pf_map_get(&external->by_location, location);
    if (file)
        return file;
    const char *confined = confine(model, location, error);
    if (!confined)
        return NULL;
    file = pf_map_get(&external->by_location, confined);
    if (!file) {
        file = PF_NEW(model->arena, pf_data_file);
        file->location = confined;
        if (!locate(model, file, error))
            return NULL;
        if (!file->path)
            PF_PUSH(model->arena, &model->missing_data_files, confined);
        PF_PUSH(model->arena, &external->files, file);
        *pf_map_slot(model->arena, &external->by_location, confined) = file;
    }
    *pf_map_slot(model->arena, &external->by_location, location) = file;
    return file;
}

static bool check_range(const reference *range, const pf_data_file *file, pf_error *error)
{
    int64_t size = file->status.size;
    if (range->offset <= size && range->length <= size - range->offset)
        return true;
    return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                   "%" PRId64 " bytes at offset %" PRId64
                   " run past the end of the data file %s, which has %" PRId64,
                   pf_max(range->length, 0), range->offset, file->location, size);
}

bool pf_external_register(pf_model *model, const Onnx__TensorProto *tensor, pf_error *error)
{
    if (!pf_tensor_is_external(tensor))
        return true;
    if (!model->source->external)
        model->source->external = start_listing(model);
    reference range;
    const pf_data_file *file =
        parse_reference(tensor, &range, error) ? list_file(model, range.location, error) : NULL;
    if (file && (!file->path || check_range(&range, file, error)))
        return true;
    pf_error_prefix(error, "tensor \"%s\"", pf_or_empty(tensor->name));
    return false;
}

static uint64_t length_in(const reference *range, const pf_data_file *file)
{
    return (uint64_t)(range->length >= 0 ? range->length : file->status.size - range->offset);
}

uint64_t pf_external_size(const pf_model *model, const Onnx__TensorProto *tensor)
{
    reference range;
    pf_error unused;
    if (!parse_reference(tensor, &range, &unused))
        return 0;
    return length_in(&range, pf_map_get(&model->source->external->by_location, range.location));
}

static bool reopen(pf_external *external, const pf_data_file *file, pf_error *error)
{
    external->open_file = NULL;
    pf_descriptor_close(external->open_fd);
    *external->open_fd = pf_file_open(file->path, PF_FILE_READ_AT_ONCE);
    if (*external->open_fd < 0)
        return PF_FAIL_ERRNO(error, "cannot open");
    external->open_file = file;
    return true;
}

static bool check_unchanged(int fd, const pf_data_file *file, pf_error *error)
{
    pf_file_status now;
    if (!pf_file_stat_open(fd, &now))
        return PF_FAIL_ERRNO(error, "cannot read");
    return pf_file_unchanged(&file->status, &now) ||
           PF_FAIL(error, POOLFIX_ERROR_IO, "it changed while it was being read");
}

bool pf_external_open_file(pf_model *model, const pf_data_file *file, pf_extent *contents,
                           pf_error *error)
{
    pf_external *external = model->source->external;
    if (!file->path)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "the data file %s is missing", file->location);
    if ((external->open_file != file && !reopen(external, file, error)) ||
        !check_unchanged(*external->open_fd, file, error)) {
        pf_error_prefix(error, "the data file %s", file->location);
        return false;
    }
    *contents = (pf_extent){.fd = *external->open_fd, .size = (uint64_t)file->status.size};
    return true;
}

bool pf_external_open_tensor(pf_model *model, const Onnx__TensorProto *tensor, pf_extent *bytes,
                             pf_error *error)
{
    const pf_external *external = model->source ? model->source->external : NULL;
    reference range;
    if (!parse_reference(tensor, &range, error))
        return false;
    const pf_data_file *file = external ? pf_map_get(&external->by_location, range.location) : NULL;
    if (!file)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "the data file %s is unknown", range.location);
    if (!pf_external_open_file(model, file, bytes, error) || !check_range(&range, file, error))
        return false;
    *bytes = pf_extent_slice(*bytes, (uint64_t)range.offset, length_in(&range, file));
    return true;
}
