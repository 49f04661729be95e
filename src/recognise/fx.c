#include "recognise/fx.h"

#include <errno.h>
#include <inttypes.h>

const char *pf_fx_call(const pf_node *node)
{
    return pf_node_metadata(node, "pkg.torch.onnx.fx_node");
}

/* The text after `marker`, or NULL. */
static const char *after(const char *text, const char *marker)
{
    const char *found = text ? strstr(text, marker) : NULL;
    return found ? found + strlen(marker) : NULL;
}

const char *pf_fx_operator(const char *call, pf_arena *arena)
{
    const char *name = pf_or_empty(after(call, "target=torch.ops.aten."));
    pf_text text = {.arena = arena};
    pf_text_add_bytes(&text, name, strcspn(name, ".]"));
    return text.bytes;
}

static const char *find_positional(const char *call, size_t position)
{
    const char *text = after(call, "(args = (");
    for (size_t depth = 0; text && position > 0; text++) {
        bool closes = *text == ')' || *text == ']';
        if (*text == '\0' || (closes && depth == 0))
            return NULL;
        depth = depth + (*text == '(' || *text == '[') - closes;
        position -= *text == ',' && depth == 0;
    }
    return text;
}

bool pf_fx_ints(const char *call, size_t position, const char *keyword, pf_arena *arena,
                pf_ints *ints)
{
    const char *text = after(after(call, "kwargs = {"), pf_format(arena, "%s: ", keyword));
    if (!text && !(text = find_positional(call, position)))
        return false;
    text += strspn(text, " ");
    bool is_list = *text == '[' || *text == '(';
    PF_VECTOR(int64_t) values = {0};
    char *end;
    do {
        text += is_list;
        errno = 0;
        int64_t value = strtoimax(text, &end, 10);
        if (errno != 0 || end == text)
            return false;
        PF_PUSH(arena, &values, value);
        text = end;
    } while (is_list && *text == ',' && text[1] != ')');
    *ints = (pf_ints){values.items, values.count};
    return *text != '\0' && strchr(",)]}", *text);
}
