#include "target/item.h"

#include <assert.h>

size_t pf_item_member_count(const pf_item *object)
{
    return pf_item_is(object, PF_TREE_OBJECT) ? object->value->count : 0;
}

pf_item pf_item_member_at(const pf_item *object, size_t index)
{
    const pf_tree *member = &object->value->items[index];
    return (pf_item){member, member->key, 0, object, object->arena, object->error};
}

pf_item pf_item_member(const pf_item *object, const char *key)
{
    for (size_t i = 0; i < pf_item_member_count(object); i++)
        if (pf_equal(object->value->items[i].key, key))
            return pf_item_member_at(object, i);
    return (pf_item){NULL, key, 0, object, object->arena, object->error};
}

size_t pf_item_length(const pf_item *list)
{
    return pf_item_is(list, PF_TREE_LIST) ? list->value->count : list->value != NULL;
}

pf_item pf_item_at(const pf_item *list, size_t index)
{
    if (!pf_item_is(list, PF_TREE_LIST))
        return *list;
    const pf_tree *value = index < list->value->count ? &list->value->items[index] : NULL;
    return (pf_item){value, NULL, index, list, list->arena, list->error};
}

static void add_place(const pf_item *item, pf_text *place)
{
    if (!item->parent)
        return;
    add_place(item->parent, place);
    if (item->key)
        pf_text_format(place, "%s%s", place->length > 0 ? "." : "", item->key);
    else
        pf_text_format(place, "[%zu]", item->index);
}

bool pf_item_fail(const pf_item *item, const char *format, ...)
{
    assert(item->error); /* `--target targets/NAME.json` tells what is wrong with a built-in file */
    pf_text message = {.arena = item->arena};
    add_place(item, &message);
    pf_text_add(&message, message.length > 0 ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&message, format, arguments);
    va_end(arguments);
    return PF_FAIL(item->error, POOLFIX_ERROR_USAGE, "%s", pf_text_string(&message));
}

int pf_word_position(const char *words, const char *word)
{
    for (int position = 0; *words; position++) {
        const char *rest = word;
        for (; *rest && *rest != ' ' && *rest == *words; rest++)
            words++;
        if (!*rest && (!*words || *words == ' '))
            return position;
        while (*words && *words++ != ' ')
            continue;
    }
    return -1;
}

bool pf_item_check_keys(const pf_item *item, const char *keys)
{
    if (item->value && !pf_item_is(item, PF_TREE_OBJECT))
        return pf_item_fail(item, "must be an object, in braces");
    for (size_t i = 0; keys && item->error && i < pf_item_member_count(item); i++) {
        const pf_item member = pf_item_member_at(item, i);
        if (pf_word_position(keys, member.key) < 0)
            return pf_item_fail(&member, "unknown key; the keys here are: %s", keys);
    }
    return true;
}

bool pf_item_text(const pf_item *item, const char **text)
{
    if (*pf_or_empty(pf_item_string(item)))
        *text = item->value->text;
    else if (item->value)
        return pf_item_fail(item, "must be some text, in quotes");
    return true;
}

bool pf_item_number(const pf_item *item, int64_t *number)
{
    if (pf_item_is(item, PF_TREE_NUMBER))
        *number = item->value->number;
    else if (item->value)
        return pf_item_fail(item, "must be a whole number");
    return true;
}

bool pf_item_flag(const pf_item *item, bool *flag)
{
    if (pf_item_is(item, PF_TREE_FLAG))
        *flag = item->value->number;
    else if (item->value)
        return pf_item_fail(item, "must be true or false");
    return true;
}

bool pf_item_choice(const pf_item *item, const char *choices, int *position)
{
    if (!item->value)
        return true;
    *position = pf_word_position(choices, pf_or_empty(pf_item_string(item)));
    if (*position < 0 && pf_item_string(item))
        return pf_item_fail(item, "'%s' is not one of: %s", pf_item_string(item), choices);
    return *position >= 0 || pf_item_fail(item, "must be one of: %s", choices);
}

bool pf_item_versions(const pf_item *item, pf_versions *versions)
{
    return !item->value || pf_versions_parse(pf_or_empty(pf_item_string(item)), versions) ||
           pf_item_fail(item, "must be text such as \"2.1\", \"2.1-2.4\" or \"2.1+\"");
}
