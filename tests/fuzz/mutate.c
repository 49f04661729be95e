/* Mutates a model field by field. Changing bytes would mostly break a length, and never get past
 * the loader. */
#include "base/text.h"
#include "fuzz.h"
#include "io/field.h"

/* One value in the model. */
typedef struct site {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
    void *value;
    size_t depth;
} site;

typedef struct mutator {
    pf_model *model;
    uint64_t random;
    PF_VECTOR(site) sites;
} mutator;

static uint64_t below(mutator *state, uint64_t bound)
{
    state->random = state->random * 6364136223846793005U + 1442695040888963407U;
    return (state->random >> 33) % bound;
}

static void list_sites(mutator *state, ProtobufCMessage *message, size_t depth)
{
    for (unsigned number = 0; number < message->descriptor->n_fields; number++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[number];
        for (size_t i = 0; i < pf_field_count(message, field); i++) {
            void *value = pf_field_value(message, field, i);
            PF_PUSH(state->model->arena, &state->sites, (site){message, field, value, depth});
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                list_sites(state, *(ProtobufCMessage **)value, depth + 1);
        }
    }
}

static site any_site(mutator *state)
{
    return state->sites.items[below(state, state->sites.count)];
}

static int64_t any_number(mutator *state, int64_t old)
{
    static const int64_t edges[] = {INT64_MAX, INT64_MIN, INT64_MAX / 2, INT64_MAX - 1, INT32_MAX,
                                    INT32_MIN, 1LL << 32, 1 << 20,       65536,         1000};
    switch (below(state, 5)) {
    case 0:
        return edges[below(state, PF_COUNT(edges))];
    case 1:
        return (int64_t)((uint64_t)old + below(state, 3) - 1);
    case 2:
        return (int64_t)below(state, 32) - 6;
    default:
        return (int64_t)below(state, 5);
    }
}

/* Names are swapped with others of the model, to rewire it, and operators with known ones. */
static char *any_string(mutator *state, site at)
{
    static const char *const operators[] = {
        "MaxPool", "AveragePool", "LpPool",  "Pad",    "Conv",      "ConvTranspose",  "Reshape",
        "Resize",  "Upsample",    "Slice",   "Concat", "Gather",    "GatherND",       "Shape",
        "Split",   "Squeeze",     "Expand",  "Tile",   "Unsqueeze", "Transpose",      "Flatten",
        "Add",     "Sub",         "Mul",     "Div",    "Mod",       "Range",          "Cast",
        "MatMul",  "Gemm",        "Softmax", "TopK",   "Where",     "ReduceMean",     "MaxUnpool",
        "If",      "Loop",        "Scan",    "Einsum", "Constant",  "ConstantOfShape"};
    pf_arena *arena = state->model->arena;
    if (pf_equal(at.field->name, "op_type") && below(state, 2))
        return pf_copy_string(arena, operators[below(state, PF_COUNT(operators))]);
    for (int attempt = 0; attempt < 4; attempt++) {
        site other = any_site(state);
        if (other.field->type == PROTOBUF_C_TYPE_STRING)
            return *(char **)other.value;
    }
    const char *old = *(char **)at.value;
    size_t length = strlen(old);
    char *text = memcpy(pf_alloc(arena, length + 9, 1), old, length + 1);
    text[LLVMFuzzerMutate((uint8_t *)text, length, length + 8)] = '\0';
    return text;
}

/* Most payloads that poolfix reads are 64-bit integers. */
static void mutate_bytes(mutator *state, ProtobufCBinaryData *bytes)
{
    const size_t width = sizeof(int64_t);
    if (bytes->len > 256)
        bytes->len = 0;
    uint8_t *copy = pf_alloc(state->model->arena, bytes->len + width, 1);
    bytes->data = memcpy(copy, bytes->data, bytes->len);
    if (bytes->len >= width && below(state, 4) != 0) {
        int64_t *number = (int64_t *)(void *)copy + below(state, bytes->len / width);
        *number = any_number(state, *number);
    } else {
        bytes->len = LLVMFuzzerMutate(copy, bytes->len, bytes->len + width);
    }
}

static void change_value(mutator *state, site at)
{
    if (at.field->type == PROTOBUF_C_TYPE_STRING)
        *(char **)at.value = any_string(state, at);
    else if (at.field->type == PROTOBUF_C_TYPE_BYTES)
        mutate_bytes(state, at.value);
    else if (at.field->type == PROTOBUF_C_TYPE_INT64)
        *(int64_t *)at.value = any_number(state, *(int64_t *)at.value);
    else if (at.field->type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)at.value = (float)any_number(state, 0) / (float)(1 + below(state, 4));
    else
        *(int32_t *)at.value = (int32_t)any_number(state, *(int32_t *)at.value);
}

static void remove_value(site at)
{
    size_t size = pf_field_value_size(at.field);
    if (pf_field_is_repeated(at.field)) {
        size_t *count = PF_MEMBER(size_t, at.message, at.field->quantifier_offset);
        char *last = pf_field_value(at.message, at.field, --*count);
        memmove(at.value, (char *)at.value + size, (size_t)(last - (char *)at.value));
    } else if (at.field->quantifier_offset != 0) {
        *PF_MEMBER(uint32_t, at.message, at.field->quantifier_offset) = 0;
    } else {
        *(void **)at.value = NULL;
    }
}

/* Appends an item of the same kind of list, such as an attribute of another node. One from higher
 * up could come to hold itself, so the depth must be the same. */
static void append_value(mutator *state, site at)
{
    site donor = at;
    for (int attempt = 0; attempt < 20 && donor.value == at.value; attempt++) {
        site other = any_site(state);
        donor = other.field == at.field && other.depth == at.depth ? other : donor;
    }
    size_t size = pf_field_value_size(at.field);
    size_t *count = PF_MEMBER(size_t, at.message, at.field->quantifier_offset);
    char *items = pf_alloc(state->model->arena, *count + 1, size);
    memcpy(items, pf_field_value(at.message, at.field, 0), *count * size);
    memcpy(items + (*count)++ * size, donor.value, size);
    *PF_MEMBER(char *, at.message, at.field->offset) = items;
}

static bool mutate_model(void *context, pf_error *error)
{
    (void)error;
    mutator *state = context;
    Onnx__ModelProto *proto = state->model->proto;
    state->model->changed = true;
    if (below(state, 8) == 0) {
        proto->has_model_version = true;
        proto->model_version = (int64_t)below(state, INT32_MAX);
        return true;
    }
    list_sites(state, &proto->base, 0);
    site at = any_site(state);
    bool is_message = at.field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (!is_message && below(state, 5) != 0)
        change_value(state, at);
    else if (pf_field_is_repeated(at.field) && below(state, 2))
        append_value(state, at);
    else
        remove_value(at);
    return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    mutator state = {.random = seed};
    state.model = below(&state, 10) == 0 ? NULL : try_load(data, size);
    void *bytes = NULL;
    size_t new_size = 0;
    pf_error error;
    if (state.model && pf_guard(&state.model->arena, 1, mutate_model, &state, &error))
        poolfix_model_save_bytes(state.model, &bytes, &new_size, NULL);
    poolfix_model_free(state.model);
    if (bytes && new_size <= max_size)
        memcpy(data, bytes, new_size);
    else
        new_size = LLVMFuzzerMutate(data, size, max_size);
    poolfix_free(bytes);
    return new_size;
}
