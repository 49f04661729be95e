#include "io/load.h"

#include "io/bounds.h"
#include "io/decode.h"
#include "io/external.h"
#include "io/sniff.h"
#include "io/source.h"

/* A file that is cut between two fields is still valid protobuf. */
static bool check_whole(const Onnx__ModelProto *proto, pf_error *error)
{
    if (!proto->graph)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "it has no graph, and may be cut short");
    if (proto->n_opset_import == 0)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "it names no opset, and may be cut short");
    return true;
}

static bool decode_whole(pf_model *model, pf_arena *scratch, pf_tensor_list *tensors,
                         pf_error *error)
{
    uint64_t size = model->source->encoded.size;
    if (size == 0)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "the file is empty");
    if (size > PF_LIMIT_FILE_BYTES)
        return PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                       "the file is past protobuf's limit of 2 GiB; a model of this size must "
                       "keep its weights as external data");
    return pf_decode(model, scratch, tensors, error) && check_whole(model->proto, error);
}

static void explain_failure(const pf_model *model, pf_error *error)
{
    if (error->status == POOLFIX_ERROR_MODEL) {
        bool began_well = model->proto && (model->proto->has_ir_version || model->proto->graph);
        pf_error_prefix(error, began_well ? "not a valid ONNX model" : "not an ONNX model");
    }
    pf_extent encoded = model->source->encoded;
    uint8_t start[PF_SNIFF_SIZE];
    size_t size = encoded.size < sizeof start ? (size_t)encoded.size : sizeof start;
    if (error->status != POOLFIX_ERROR_IO && pf_extent_read(encoded, 0, start, size, error))
        pf_sniff_explain(start, size, error);
}

bool pf_model_load(pf_model *model, pf_error *error)
{
    pf_arena *scratch = pf_arena_child(model->arena);
    pf_tensor_list tensors = {0};
    bool loaded = decode_whole(model, scratch, &tensors, error);
    if (!loaded)
        explain_failure(model, error);
    for (size_t i = 0; loaded && i < tensors.count; i++)
        loaded = pf_external_register(model, tensors.items[i], error);
    pf_arena_free(scratch);
    return loaded;
}
