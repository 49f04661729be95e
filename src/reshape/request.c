#include "reshape/request.h"

#include <stdlib.h>

#include "shape/declare.h"

static const char digits[] = "0123456789";

static char *trimmed(pf_arena *arena, const char *text, size_t length)
{
    for (; length > 0 && *text == ' '; length--)
        text++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return memcpy(pf_alloc(arena, length + 1, 1), text, length);
}

static bool is_name(const char *word)
{
    for (const char *c = word; *c; c++) {
        bool letter = (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || *c == '_';
        if (!letter && (c == word || !strchr(digits, *c)))
            return false;
    }
    return *word != '\0';
}

static bool parse_size(const char *word, pf_wanted_size *size, pf_error *error)
{
    bool unnamed = pf_equal(word, "?") || pf_equal(word, "-1") || pf_equal(word, "None");
    *size = (pf_wanted_size){.name = is_name(word) && !unnamed ? word : NULL};
    if (size->name || unnamed)
        return true;
    if (*word == '\0')
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "a size is missing");
    if (word[strspn(word, digits)] != '\0')
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "'%s' is not a size, a name, -1 or ?", word);
    size->size = strtoll(word, NULL, 10);
    return (size->size >= 1 && size->size <= INT32_MAX) ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "the size %s is not from 1 to %d", word, INT32_MAX);
}

/* Without commas an x separates, as in 1x3xHxW, unless it is a letter of one name like max_len. */
static const char *separators_of(const char *sizes)
{
    if (strchr(sizes, ','))
        return ",";
    bool written_with_x = !is_name(sizes) || !strpbrk(sizes, "abcdefghijklmnopqrstuvwyz");
    for (const char *x = strchr(sizes, 'x'); x; x = strchr(x + 1, 'x'))
        written_with_x = written_with_x || (x[1] >= '1' && x[1] <= '9');
    return written_with_x && !pf_equal(sizes, "x") ? "x" : ",";
}

static bool parse_sizes(const char *sizes, pf_arena *arena, pf_request *request, pf_error *error)
{
    const char *separators = separators_of(sizes);
    for (;; sizes++) {
        size_t length = strcspn(sizes, separators);
        if (request->rank == PF_MAX_RANK)
            return PF_FAIL(error, POOLFIX_ERROR_USAGE, "it has more than %d axes", PF_MAX_RANK);
        if (!parse_size(trimmed(arena, sizes, length), &request->sizes[request->rank++], error))
            return false;
        sizes += length;
        if (*sizes == '\0')
            return true;
    }
}

/* The sizes follow the last bracket, colon or equals sign, since a name may hold any of those. */
static bool parse_one(char *text, pf_arena *arena, pf_request *request, pf_error *error)
{
    size_t end = strlen(text), start = end;
    const char *opener = end == 0               ? NULL
                         : text[end - 1] == ']' ? "["
                         : text[end - 1] == ')' ? "("
                                                : NULL;
    while (start > 0 && !strchr(opener ? opener : ":=", text[start - 1]))
        start--;
    if (opener && start == 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "its brackets do not match");
    char *name = trimmed(arena, text, start > 0 ? start - 1 : 0);
    size_t length = strlen(name);
    if (opener && length > 0 && strchr(":=", name[length - 1]))
        name[length - 1] = '\0';
    *request = (pf_request){.name = *name ? name : NULL};
    return parse_sizes(trimmed(arena, text + start, end - start - (opener != NULL)), arena, request,
                       error);
}

/* The length of the first shape in "a[1,2],b[3]" or "a:1x2,b:3". */
static size_t first_shape_length(const char *text)
{
    const char *comma = strchr(text, ',');
    for (; comma; comma = strchr(comma + 1, ',')) {
        const char *next = comma + 1 + strcspn(comma + 1, ",:=[(");
        bool names_an_input = *next != '\0' && *next != ',';
        if (names_an_input && text + strcspn(text, ":=[(") < comma)
            return (size_t)(comma - text);
    }
    return strlen(text);
}

bool pf_requests_parse(const char *text, pf_arena *arena, pf_requests *requests, pf_error *error)
{
    for (const char *rest = text;; rest++) {
        size_t length = first_shape_length(rest);
        pf_request request;
        if (!parse_one(trimmed(arena, rest, length), arena, &request, error)) {
            pf_error_set(error, POOLFIX_ERROR_USAGE,
                         "input shape '%s': %s; write it like image:1,3,H,W", text,
                         pf_copy_string(arena, error->message));
            return false;
        }
        PF_PUSH(arena, requests, request);
        rest += length;
        if (*rest == '\0')
            return true;
    }
}

static const char *input_names(const pf_graph *graph)
{
    pf_text names = {.arena = graph->arena};
    for (size_t i = 0; i < graph->main->inputs.count; i++) {
        const pf_value *input = graph->main->inputs.items[i];
        if (!input->initializer)
            pf_text_format(&names, "%s'%s'", names.length > 0 ? ", " : "", input->name);
    }
    return names.length > 0 ? names.bytes : "none";
}

static bool find_input(pf_request *request, const pf_graph *graph, pf_error *error)
{
    size_t found = 0;
    for (size_t i = 0; i < graph->main->inputs.count; i++) {
        pf_value *input = graph->main->inputs.items[i];
        if (input->initializer || (request->name && !pf_equal(request->name, input->name)))
            continue;
        request->input = input;
        found++;
    }
    if (found == 1)
        return true;
    if (request->name)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "it has no input '%s'; its inputs are %s",
                       request->name, input_names(graph));
    return PF_FAIL(error, POOLFIX_ERROR_USAGE, "name the input that the shape is for: %s",
                   input_names(graph));
}

static bool check_request(const pf_request *request, pf_arena *arena, pf_error *error)
{
    const pf_value *input = request->input;
    const Onnx__TypeProto *type = input->as_input->type;
    const Onnx__TensorShapeProto *shape = pf_declared_shape(input->as_input);
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE || !type->tensor_type)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "its input '%s' is not a tensor", input->name);
    return !shape || shape->n_dim == request->rank ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "its input '%s' is %s, with %zu axes and not %zu",
                   input->name, pf_declared_text(shape, arena), shape->n_dim, request->rank);
}

bool pf_requests_resolve(pf_requests *requests, const pf_graph *graph, pf_error *error)
{
    for (size_t i = 0; i < requests->count; i++) {
        pf_request *request = &requests->items[i];
        if (!find_input(request, graph, error) || !check_request(request, graph->arena, error))
            return false;
        for (size_t j = 0; j < i; j++)
            if (requests->items[j].input == request->input)
                return PF_FAIL(error, POOLFIX_ERROR_USAGE, "its input '%s' is given two shapes",
                               request->input->name);
    }
    return true;
}

pf_request pf_request_of(pf_value *input, const Onnx__TensorShapeProto *shape)
{
    pf_request request = {.name = input->name, .rank = input->type->rank, .input = input};
    for (size_t i = 0; shape && i < request.rank; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        int64_t size;
        if (pf_declared_size(dim, &size))
            request.sizes[i].size = size;
        else if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
            request.sizes[i].name = dim->dim_param;
    }
    return request;
}

bool pf_request_declare(const pf_request *request, pf_arena *arena)
{
    Onnx__ValueInfoProto *info = request->input->as_input;
    bool changed = !pf_declared_shape(info);
    if (changed)
        pf_declare_rank(info, request->rank, arena);
    Onnx__TensorShapeProto *shape = pf_declared_shape(info);
    const char *before = pf_declared_text(shape, arena);
    for (size_t i = 0; i < request->rank; i++) {
        const pf_wanted_size *wanted = &request->sizes[i];
        int64_t size;
        if (wanted->size > 0)
            pf_declare_size(shape->dim[i], wanted->size);
        else if (wanted->name)
            pf_declare_dynamic(shape->dim[i], pf_copy_string(arena, wanted->name));
        else if (pf_declared_size(shape->dim[i], &size))
            pf_declare_dynamic(shape->dim[i], NULL);
    }
    return changed || !pf_equal(before, pf_declared_text(shape, arena));
}
