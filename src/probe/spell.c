#include "probe/spell.h"

#include <ctype.h>
#include <stdlib.h>

#include "probe/recipe.h"

static pf_ints read_list(const char *text, pf_arena *arena)
{
    PF_VECTOR(int64_t) list = {0};
    for (char *end; *text; text = end + (*end == ','))
        PF_PUSH(arena, &list, strtoll(text, &end, 10));
    return (pf_ints){list.items, list.count};
}

static const char *add_weights(pf_patch *patch, pf_ints dims)
{
    size_t count = 1;
    for (size_t i = 0; i < dims.count; i++)
        count *= (size_t)dims.items[i];
    double *values = PF_NEW_ARRAY(patch->arena, double, count);
    uint64_t seed = patch->constants.count;
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(2 + pf_draw(&seed, 14)) / 16;
    return pf_patch_tensor(patch, "weights",
                           pf_tensor_of_reals(patch->arena, PF_FLOAT, dims, values));
}

static const char *operand_of(pf_patch *patch, const char *word, const char *previous)
{
    if (*word == '_')
        return previous;
    if (pf_equal(word, "-"))
        return NULL;
    if (isalpha((unsigned char)*word))
        return word;
    if (*word == '#')
        return pf_build_ints(patch, "list", read_list(word + 1, patch->arena));
    if (*word == '~')
        return add_weights(patch, read_list(word + 1, patch->arena));
    char *end;
    double value = strtod(word, &end);
    return pf_patch_scalar(patch, "scalar", *end == 'f' ? PF_FLOAT : PF_INT64, value);
}

static void set_parameter(pf_patch *patch, Onnx__NodeProto *node, char *name, char *mark)
{
    bool is_list = *mark == ':';
    const char *value = mark + 1;
    *mark = '\0';
    if (is_list)
        pf_set_ints(patch, node, node->op_type, name, read_list(value, patch->arena));
    else if (isalpha((unsigned char)*value))
        pf_attribute_set_string(patch->arena, node, name, value);
    else
        pf_attribute_set_int(patch->arena, node, name, strtoll(value, NULL, 10));
}

static char *next_word(const char **text, pf_arena *arena)
{
    *text += strspn(*text, " ");
    size_t length = strcspn(*text, " ;");
    *text += length;
    return length > 0 ? pf_format(arena, "%.*s", (int)length, *text - length) : NULL;
}

const char *pf_spell_nodes(pf_patch *patch, const char *text)
{
    const char *previous = "x";
    for (char *word; (word = next_word(&text, patch->arena)); text += *text == ';') {
        Onnx__NodeProto *node = pf_patch_add(patch, word, word, NULL, 0);
        while ((word = next_word(&text, patch->arena))) {
            char *mark = strpbrk(word, ":=");
            if (mark)
                set_parameter(patch, node, word, mark);
            else
                pf_patch_set_input(patch, node, node->n_input, operand_of(patch, word, previous));
        }
        previous = node->output[0];
    }
    return previous;
}
