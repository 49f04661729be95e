#include "probe/case.h"

#include "base/checked.h"
#include "form/form.h"
#include "io/source.h"
#include "probe/reference.h"
#include "probe/spell.h"
#include "probe/windows.h"
#include "shape/infer.h"
#include "target/operand.h"

#define NEW_MESSAGE(arena, type, name) ((type *)new_message(arena, &onnx__##name##__descriptor))
#define LIST_OF_ONE(arena, item) pf_copy(arena, &(item), 1, sizeof(item))

static void *new_message(pf_arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = pf_alloc(arena, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* ---- The model around the nodes ---- */

/* A dimension that is PF_DYNAMIC gets a name. */
static Onnx__ValueInfoProto *declare(pf_arena *arena, const char *name, const pf_array *like,
                                     const char *dim_prefix)
{
    Onnx__TensorShapeProto *shape = NEW_MESSAGE(arena, Onnx__TensorShapeProto, tensor_shape_proto);
    shape->n_dim = like->rank;
    shape->dim = PF_NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, like->rank);
    for (size_t i = 0; i < like->rank; i++) {
        Onnx__TensorShapeProto__Dimension *dim = shape->dim[i] =
            NEW_MESSAGE(arena, Onnx__TensorShapeProto__Dimension, tensor_shape_proto__dimension);
        if (like->dims[i] == PF_DYNAMIC) {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim->dim_param = pf_format(arena, "%s_%zu", dim_prefix, i);
        } else {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim->dim_value = like->dims[i];
        }
    }
    Onnx__ValueInfoProto *info = NEW_MESSAGE(arena, Onnx__ValueInfoProto, value_info_proto);
    info->name = (char *)name;
    info->type = NEW_MESSAGE(arena, Onnx__TypeProto, type_proto);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = NEW_MESSAGE(arena, Onnx__TypeProto__Tensor, type_proto__tensor);
    info->type->tensor_type->has_elem_type = true;
    info->type->tensor_type->elem_type = like->element;
    info->type->tensor_type->shape = shape;
    return info;
}

/* Its one node gives a patch its place, and then makes way for the patch's nodes. */
static pf_model *new_model(const pf_recipe *recipe, pf_arena *arena)
{
    Onnx__NodeProto *node = NEW_MESSAGE(arena, Onnx__NodeProto, node_proto);
    node->op_type = "Identity";
    node->name = "probe";
    pf_patch_set_input(&(pf_patch){.arena = arena}, node, 0, "x");
    pf_patch_set_output(&(pf_patch){.arena = arena}, node, 0, "y");

    Onnx__OperatorSetIdProto *import =
        NEW_MESSAGE(arena, Onnx__OperatorSetIdProto, operator_set_id_proto);
    import->domain = "";
    import->has_version = true;
    import->version = recipe->opset;

    Onnx__ModelProto *proto = NEW_MESSAGE(arena, Onnx__ModelProto, model_proto);
    proto->has_ir_version = true;
    proto->ir_version = recipe->ir_version;
    proto->producer_name = recipe->foreign ? "poolfix" : "pytorch";
    proto->n_opset_import = 1;
    proto->opset_import = LIST_OF_ONE(arena, import);
    proto->graph = NEW_MESSAGE(arena, Onnx__GraphProto, graph_proto);
    proto->graph->name = "probe";
    proto->graph->n_node = 1;
    proto->graph->node = LIST_OF_ONE(arena, node);
    proto->graph->input = PF_NEW_ARRAY(arena, Onnx__ValueInfoProto *, 2);
    proto->graph->output = PF_NEW_ARRAY(arena, Onnx__ValueInfoProto *, 2);
    const pf_model model = {
        .arena = arena, .proto = proto, .name = recipe->name, .source = PF_NEW(arena, pf_source)};
    return pf_copy(arena, &model, 1, sizeof model);
}

static pf_graph *analyse(pf_model *model)
{
    pf_error unused; /* only a name that is defined twice, or a cycle, would fail */
    pf_graph *graph = pf_graph_index(model, model->arena, &unused);
    return graph && pf_infer_shapes(graph, &unused) ? graph : NULL;
}

/* ---- Inputs and outputs ---- */

/* Channels are negative and positive in turn, and far from 0, so that a wrong fill or divisor shows
 * in 8 bits too. Near cells differ, which leaves Indices no tie. Each is exact in float16. */
static const pf_array *draw_input(const pf_recipe *recipe, int64_t channels, uint64_t seed,
                                  pf_arena *arena)
{
    enum {
        LEVELS = 96
    };
    int64_t dims[PF_KIT_MAX_RANK];
    memcpy(dims, recipe->dims, sizeof dims);
    dims[1] = channels;
    pf_array *input = pf_array_new(arena, PF_FLOAT, recipe->rank, dims);
    size_t plane = pf_array_span(input, 2, input->rank);
    int64_t levels[LEVELS] = {0};
    for (size_t i = 0; i < input->count; i++) {
        for (size_t j = 0; i % plane % LEVELS == 0 && j < LEVELS; j++) {
            int64_t other = pf_draw(&seed, j + 1);
            levels[j] = levels[other];
            levels[other] = (int64_t)j;
        }
        double size = 1 + (double)levels[i % plane % LEVELS] / 32;
        input->cells[i] = i / plane % 2 == 0 ? -size : size;
    }
    return input;
}

static void add_input(pf_case *built, Onnx__GraphProto *graph, const char *name, pf_arena *arena)
{
    int64_t channels = *name == 'u' ? 1 : built->recipe.dims[1];
    const pf_array *input = draw_input(&built->recipe, channels, graph->n_input, arena);
    PF_PUSH(arena, &built->inputs, input);
    graph->input[graph->n_input++] = declare(arena, name, input, NULL);
}

static void add_second_input(pf_case *built, Onnx__GraphProto *graph, pf_arena *arena)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        for (size_t j = 0; graph->n_input == 1 && j < graph->node[i]->n_input; j++) {
            const char *name = graph->node[i]->input[j];
            if (pf_equal(name, "z") || pf_equal(name, "u"))
                add_input(built, graph, name, arena);
        }
    }
}

static void open_dimensions(const pf_case *built, Onnx__GraphProto *graph, pf_arena *arena)
{
    for (size_t i = 0; i < built->inputs.count; i++) {
        pf_array shape = *built->inputs.items[i];
        for (size_t j = 0; j < shape.rank; j++)
            if (j == 0 ? built->recipe.any_batch : j > 1 && built->recipe.any_size)
                shape.dims[j] = PF_DYNAMIC;
        graph->input[i] = declare(arena, graph->input[i]->name, &shape, "size");
    }
}

/* ONNX's own inference then keeps a window that PyTorch drops, so the size is left open. */
static bool is_disputed(const pf_recipe *recipe, size_t axis)
{
    const pf_intent *pool = &recipe->pool;
    return !recipe->form && pool->ceil_mode &&
           pf_overhang(pool, axis, recipe->dims[axis + 2]) < pool->axes[axis].pad_end;
}

static void declare_outputs(const pf_case *built, Onnx__GraphProto *graph, pf_arena *arena)
{
    for (size_t i = 0; i < built->expected.count; i++) {
        const char *name = i == 0 ? "y" : "indices";
        const pf_value *output = pf_scope_find(built->graph->main, name);
        pf_array shape = *built->expected.items[i];
        for (size_t j = 0; j < shape.rank; j++)
            if (pf_value_size(output, j) < 0 || (j > 1 && is_disputed(&built->recipe, j - 2)))
                shape.dims[j] = PF_DYNAMIC;
        graph->output[graph->n_output++] = declare(arena, name, &shape, "result");
    }
}

/* ---- The nodes ---- */

static void write_bare_pool(const pf_recipe *recipe, const char *op_type, pf_patch *patch)
{
    const char *input = "x";
    if (recipe->front.fill != PF_FILL_NONE) {
        int64_t pads[2 * PF_KIT_MAX_RANK] = {0};
        for (size_t i = 2; i < recipe->rank; i++) {
            pads[i] = recipe->front.margins.begin[i - 2];
            pads[recipe->rank + i] = recipe->front.margins.end[i - 2];
        }
        Onnx__NodeProto *pad =
            pf_build_pad(patch, "Pad", input, (pf_ints){pads, 2 * recipe->rank}, "constant");
        pf_set_number(patch, pad, "Pad", "value", PF_FLOAT, pf_front_value(recipe->front.fill));
        input = pad->output[0];
    }
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, op_type, op_type, input);
    pf_intent_write(&recipe->pool, patch->opset, node, patch->arena);
    pf_patch_set_output(patch, node, 0, "y");
    if (recipe->pool.indices != PF_INDICES_NONE)
        pf_patch_set_output(patch, node, 1, "indices");
}

static bool write_form(const pf_recipe *recipe, pf_operator op, pf_patch *patch)
{
    pf_node *node = patch->position;
    pf_pool pool = {
        .intent = recipe->pool,
        .op = op,
        .operand = pf_operand_of(node->inputs[0], recipe->pool.rank, false),
        .variant = recipe->variant,
        .node = node,
        .input = node->inputs[0],
        .output = node->outputs[0],
        .indices = recipe->pool.indices != PF_INDICES_NONE ? &(pf_value){.name = "indices"} : NULL,
    };
    for (size_t i = 0; recipe->any_size && i < pool.intent.rank; i++)
        pool.operand.sizes[i] = PF_DYNAMIC;
    pf_draft draft;
    if (!pf_form_write(recipe->form, &pool, patch->arena, patch->arena, &draft))
        return false;
    *patch = draft.patch;
    return true;
}

static bool write_nodes(const pf_recipe *recipe, pf_model *model)
{
    static const pf_operator operators[] = {
        [PF_MAX] = PF_OP_MAX_POOL, [PF_AVERAGE] = PF_OP_AVERAGE_POOL, [PF_LP] = PF_OP_LP_POOL};
    pf_operator op = operators[recipe->pool.kind];
    pf_patch patch = pf_patch_start(analyse(model)->main->first, model->arena);
    if (recipe->nodes)
        pf_build_rename(&patch, pf_spell_nodes(&patch, recipe->nodes), "y");
    else if (!recipe->form)
        write_bare_pool(recipe, pf_operator_name(op), &patch);
    else if (!write_form(recipe, op, &patch))
        return false;
    Onnx__GraphProto *graph = model->proto->graph;
    graph->n_node = patch.nodes.count;
    graph->node = patch.nodes.items;
    graph->n_initializer = patch.constants.count;
    graph->initializer = patch.constants.items;
    return true;
}

/* ---- Cases ---- */

static void compute_expected(pf_case *built, pf_model *model)
{
    const pf_recipe *recipe = &built->recipe;
    pf_arena *arena = model->arena;
    if (recipe->nodes) {
        PF_PUSH(arena, &built->expected, pf_reference(analyse(model), built->inputs.items, arena));
        return;
    }
    const pf_view view = pf_view_exact(&recipe->pool, &recipe->front);
    const pf_pooled pooled = pf_run_windows(&view, built->inputs.items[0], arena);
    PF_PUSH(arena, &built->expected, pooled.values);
    if (recipe->pool.indices != PF_INDICES_NONE)
        PF_PUSH(arena, &built->expected, pooled.indices);
}

/* Adds nothing if the recipe's form cannot express its pool. */
static void add_case(pf_cases *cases, pf_recipe recipe, pf_arena *arena)
{
    recipe.opset = recipe.opset > 0 ? recipe.opset : PF_KIT_OPSET;
    if (recipe.ir_version == 0)
        recipe.ir_version = pf_opset_ir_version(recipe.opset);
    pf_case built = {.name = pf_format(arena, "%03zu-%s", cases->count, recipe.name),
                     .recipe = recipe};
    pf_model *model = new_model(&recipe, arena);
    Onnx__GraphProto *graph = model->proto->graph;
    add_input(&built, graph, "x", arena);
    if (!write_nodes(&recipe, model))
        return;
    add_second_input(&built, graph, arena);
    compute_expected(&built, model);
    open_dimensions(&built, graph, arena);
    built.graph = analyse(model);
    declare_outputs(&built, graph, arena);
    built.graph = analyse(model);
    PF_EACH_NODE(node, built.graph->main)
        PF_PUSH(arena, &built.queries, pf_query_of(node, false, arena));
    PF_PUSH(arena, cases, built);
}

pf_cases pf_kit_cases(pf_arena *arena)
{
    pf_recipes recipes = {0};
    pf_add_pool_recipes(&recipes, arena);
    pf_add_operator_recipes(&recipes, arena);
    pf_cases cases = {0};
    for (size_t i = 0; i < recipes.count; i++)
        add_case(&cases, recipes.items[i], arena);
    for (uint64_t seed = 1; cases.count < PF_KIT_MAX_CASES;)
        add_case(&cases, pf_mixed_recipe(&seed, arena), arena);
    return cases;
}
