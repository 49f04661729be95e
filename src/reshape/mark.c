#include "reshape/mark.h"

#include "shape/declare.h"

static const char prefix[] = "poolfix-sizes/1";

/* It is the last line. */
static const char *mark_of(const Onnx__ValueInfoProto *input)
{
    const char *text = pf_or_empty(input ? input->doc_string : NULL), *end = strrchr(text, '\n');
    const char *line = end ? end + 1 : text;
    return pf_starts_with(line, prefix) ? line : NULL;
}

static const char *fitted_mark(const Onnx__ValueInfoProto *input, pf_arena *arena)
{
    const Onnx__TensorShapeProto *shape = pf_declared_shape(input);
    char *mark =
        pf_format(arena, "%s fitted=%s", prefix, shape ? pf_declared_text(shape, arena) : "any");
    for (char *c = mark; (c = strchr(c, '\n'));)
        *c = ' ';
    return mark;
}

void pf_mark_input(Onnx__ValueInfoProto *input, bool fitted, pf_arena *arena)
{
    const char *own = pf_or_empty(input->doc_string), *old = mark_of(input);
    pf_text text = {.arena = arena};
    pf_text_add_bytes(&text, own, old ? (size_t)(old - own) : strlen(own));
    pf_text_add(&text, *own && !old ? "\n" : "");
    pf_text_add(&text, fitted ? fitted_mark(input, arena) : prefix);
    input->doc_string = text.bytes;
}

bool pf_has_marked_input(const pf_graph *graph)
{
    for (size_t i = 0; i < graph->main->inputs.count; i++)
        if (mark_of(graph->main->inputs.items[i]->as_input))
            return true;
    return false;
}

bool pf_input_is_fitted(const Onnx__ValueInfoProto *input, pf_arena *arena)
{
    return mark_of(input) && pf_equal(mark_of(input), fitted_mark(input, arena));
}
