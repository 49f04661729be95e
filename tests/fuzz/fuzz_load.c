/* Loads, reads the initializers, and encodes twice. */
#include "fuzz.h"
#include "io/source.h"
#include "io/tensor.h"

static bool read_initializers(void *context, pf_error *error)
{
    (void)error;
    pf_model *model = context;
    const Onnx__GraphProto *graph = model->proto->graph;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const Onnx__TensorProto *tensor = graph->initializer[i];
        bool readable = pf_tensor_read(model, tensor, SIZE_MAX, model->arena) != NULL;
        pf_likeness likeness = pf_tensor_compare(model, tensor, model, tensor);
        require(!readable || likeness == PF_TENSORS_SAME, "a tensor equals itself");
    }
    return true;
}

static bool holds(saved_copy copy, const void *bytes, size_t size)
{
    return copy.size == size && memcmp(copy.bytes, bytes, size) == 0;
}

/* protobuf-c cannot read a span, so it is the judge only where there is none. */
static bool packs_alike(const pf_model *model, saved_copy copy)
{
    if (model->source->spans)
        return true;
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(&model->proto->base));
    bool alike = holds(copy, packed, protobuf_c_message_pack(&model->proto->base, packed));
    free(packed);
    return alike;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pf_model *model = try_load(data, size);
    if (!model)
        return 0;
    pf_error error;
    require(pf_guard(&model->arena, 1, read_initializers, model, &error), "tensors fit in memory");

    saved_copy plain = save_and_load(model);
    require(model->source->compressed || holds(plain, data, size), "no change, the same bytes");
    free_copy(plain);

    model->changed = true;
    saved_copy first = save_and_load(model);
    require(packs_alike(model, first), "the encoding is protobuf-c's");
    first.model->changed = true;
    saved_copy second = save_and_load(first.model);
    require(holds(second, first.bytes, first.size), "encoding again changes nothing");
    free_copy(second);
    free_copy(first);
    poolfix_model_free(model);
    return 0;
}
