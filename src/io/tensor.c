#include "io/tensor.h"

#include "base/checked.h"
#include "io/cursor.h"
#include "io/external.h"

/* The packed runs of one of TensorProto's lists. */
typedef struct run_list {
    const ProtobufCBinaryData *runs;
    size_t count;
} run_list;

#define RUNS(tensor, list) ((run_list){(tensor)->list, (tensor)->n_##list})

static run_list typed_runs(const Onnx__TensorProto *tensor)
{
    switch (tensor->data_type) {
    case PF_FLOAT:
    case ONNX__TENSOR_PROTO__DATA_TYPE__COMPLEX64:
        return RUNS(tensor, float_data);
    case PF_DOUBLE:
    case ONNX__TENSOR_PROTO__DATA_TYPE__COMPLEX128:
        return RUNS(tensor, double_data);
    case PF_INT64:
        return RUNS(tensor, int64_data);
    case PF_UINT32:
    case PF_UINT64:
        return RUNS(tensor, uint64_data);
    case PF_STRING:
        return RUNS(tensor, string_data);
    default:
        return RUNS(tensor, int32_data);
    }
}

static pf_extent run_bytes(const pf_model *model, ProtobufCBinaryData run)
{
    return pf_source_payload(model->source, run.data, run.len);
}

static bool is_raw(const Onnx__TensorProto *tensor)
{
    return pf_tensor_is_external(tensor) || tensor->has_raw_data;
}

static bool open_raw(pf_model *model, const Onnx__TensorProto *tensor, pf_extent *bytes,
                     pf_error *error)
{
    if (pf_tensor_is_external(tensor))
        return pf_external_open_tensor(model, tensor, bytes, error);
    *bytes = run_bytes(model, tensor->raw_data);
    return true;
}

void pf_model_note_failure(pf_model *model, const pf_error *error)
{
    if (error->status == POOLFIX_ERROR_IO && !model->source->read_failure)
        model->source->read_failure = pf_copy(model->arena, error, 1, sizeof *error);
}

/* Appends a run's numbers at `*filled`. False if they are malformed or pass `size`. */
static bool unpack_run(pf_extent run, int32_t element, uint8_t *values, size_t size, size_t *filled,
                       pf_arena *arena, pf_error *error)
{
    if (element == PF_FLOAT || element == PF_DOUBLE) {
        if (run.size > size - *filled)
            return false;
        *filled += (size_t)run.size;
        return pf_extent_read(run, 0, values + *filled - run.size, (size_t)run.size, error);
    }
    size_t width = pf_element_size(element);
    pf_cursor cursor = pf_cursor_start(arena, run);
    while (cursor.position < run.size) {
        uint64_t number;
        if (*filled == size || !pf_cursor_number(&cursor, PF_WIRE_VARINT, run.size, &number, error))
            return false;
        for (size_t byte = 0; byte < width; byte++)
            values[(*filled)++] = (uint8_t)(number >> (8 * byte));
    }
    return true;
}

static const uint8_t *read_typed(pf_model *model, const Onnx__TensorProto *tensor, size_t count,
                                 pf_arena *arena, pf_error *error)
{
    run_list list = typed_runs(tensor);
    size_t stored = 0;
    for (size_t i = 0; i < list.count; i++)
        stored += list.runs[i].len;
    /* Dimensions alone, which a file may invent, never decide an allocation. */
    if (stored < count)
        return NULL;

    size_t width = pf_element_size(tensor->data_type);
    uint8_t *values = pf_alloc(arena, count, width);
    size_t filled = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!unpack_run(run_bytes(model, list.runs[i]), tensor->data_type, values, count * width,
                        &filled, arena, error))
            return NULL;
    }
    return filled == count * width ? values : NULL;
}

static const uint8_t *read_raw(pf_model *model, const Onnx__TensorProto *tensor, size_t count,
                               pf_arena *arena, pf_error *error)
{
    size_t width = pf_element_size(tensor->data_type);
    pf_extent bytes;
    if (!open_raw(model, tensor, &bytes, error) || bytes.size % width != 0 ||
        bytes.size / width != count)
        return NULL;
    uint8_t *values = pf_alloc(arena, count, width);
    return pf_extent_read(bytes, 0, values, count * width, error) ? values : NULL;
}

const uint8_t *pf_tensor_read(pf_model *model, const Onnx__TensorProto *tensor, size_t max_count,
                              pf_arena *arena)
{
    int64_t count;
    if (pf_element_size(tensor->data_type) == 0 || !pf_tensor_count(tensor, &count) ||
        (uint64_t)count > max_count)
        return NULL;
    pf_error error;
    error.status = POOLFIX_OK;
    const uint8_t *values = is_raw(tensor)
                                ? read_raw(model, tensor, (size_t)count, arena, &error)
                                : read_typed(model, tensor, (size_t)count, arena, &error);
    pf_model_note_failure(model, &error);
    return values;
}

static pf_likeness compare_extents(pf_extent left, pf_extent right, pf_error *error)
{
    bool same;
    if (!pf_extent_compare(left, right, &same, error))
        return PF_TENSORS_UNREADABLE;
    return same ? PF_TENSORS_SAME : PF_TENSORS_DIFFER;
}

static pf_likeness compare_runs(const pf_model *left_model, run_list left,
                                const pf_model *right_model, run_list right, pf_error *error)
{
    pf_likeness likeness = left.count == right.count ? PF_TENSORS_SAME : PF_TENSORS_DIFFER;
    for (size_t i = 0; likeness == PF_TENSORS_SAME && i < left.count; i++)
        likeness = compare_extents(run_bytes(left_model, left.runs[i]),
                                   run_bytes(right_model, right.runs[i]), error);
    return likeness;
}

/* The last resort, for tensors that are stored in different ways. It holds both in memory. */
static pf_likeness compare_values(pf_model *left_model, const Onnx__TensorProto *left,
                                  pf_model *right_model, const Onnx__TensorProto *right)
{
    pf_arena *scratch = pf_arena_child(left_model->arena);
    const uint8_t *ours = pf_tensor_read(left_model, left, SIZE_MAX, scratch);
    const uint8_t *theirs = pf_tensor_read(right_model, right, SIZE_MAX, scratch);
    pf_likeness likeness = PF_TENSORS_UNREADABLE;
    int64_t count;
    if (ours && theirs && pf_tensor_count(left, &count))
        likeness = memcmp(ours, theirs, (size_t)count * pf_element_size(left->data_type)) == 0
                       ? PF_TENSORS_SAME
                       : PF_TENSORS_DIFFER;
    pf_arena_free(scratch);
    return likeness;
}

static pf_likeness compare_payloads(pf_model *left_model, const Onnx__TensorProto *left,
                                    pf_model *right_model, const Onnx__TensorProto *right,
                                    pf_error *error)
{
    bool share_descriptor =
        left_model == right_model && pf_tensor_is_external(left) && pf_tensor_is_external(right);
    if (is_raw(left) && is_raw(right) && !share_descriptor) {
        pf_extent ours;
        pf_extent theirs;
        if (!open_raw(left_model, left, &ours, error) ||
            !open_raw(right_model, right, &theirs, error))
            return PF_TENSORS_UNREADABLE;
        return compare_extents(ours, theirs, error);
    }
    if (!is_raw(left) && !is_raw(right)) {
        pf_likeness likeness =
            compare_runs(left_model, typed_runs(left), right_model, typed_runs(right), error);
        if (likeness != PF_TENSORS_DIFFER || pf_element_size(left->data_type) == 0)
            return likeness;
    }
    return compare_values(left_model, left, right_model, right);
}

pf_likeness pf_tensor_compare(pf_model *left_model, const Onnx__TensorProto *left,
                              pf_model *right_model, const Onnx__TensorProto *right)
{
    if (left->data_type != right->data_type || left->n_dims != right->n_dims)
        return PF_TENSORS_DIFFER;
    for (size_t i = 0; i < left->n_dims; i++) {
        if (left->dims[i] != right->dims[i])
            return PF_TENSORS_DIFFER;
    }
    pf_error error;
    error.status = POOLFIX_OK;
    return compare_payloads(left_model, left, right_model, right, &error);
}
