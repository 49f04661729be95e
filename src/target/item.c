#include "target/item.h"

pf_item pf_item_member(const pf_item *object, const char *key)
{
    return (pf_item){
        json_object_get(object->value, key), key, 0, object, object->arena, object->error};
}

size_t pf_item_length(const pf_item *list)
{
    return json_is_array(list->value) ? json_array_size(list->value) : list->value != NULL;
}

pf_item pf_item_at(const pf_item *list, size_t index)
{
    if (!json_is_array(list->value))
        return *list;
    return (pf_item){
        json_array_get(list->value, index), NULL, index, list, list->arena, list->error};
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
        size_t length = strcspn(words, " ");
        if (strlen(word) == length && strncmp(words, word, length) == 0)
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

bool pf_item_check_keys(const pf_item *item, const char *keys)
{
    if (item->value && !json_is_object(item->value))
        return pf_item_fail(item, "must be an object, in braces");
    const char *key;
    json_t *value;
    json_object_foreach(item->value, key, value)
    {
        const pf_item member = pf_item_member(item, key);
        if (keys && pf_word_position(keys, key) < 0)
            return pf_item_fail(&member, "unknown key; the keys here are: %s", keys);
    }
    return true;
}

bool pf_item_text(const pf_item *item, const char **text)
{
    if (json_string_length(item->value) > 0)
        *text = pf_copy_string(item->arena, json_string_value(item->value));
    else if (item->value)
        return pf_item_fail(item, "must be some text, in quotes");
    return true;
}

bool pf_item_number(const pf_item *item, int64_t *number)
{
    if (json_is_integer(item->value))
        *number = json_integer_value(item->value);
    else if (item->value)
        return pf_item_fail(item, "must be a whole number");
    return true;
}

bool pf_item_flag(const pf_item *item, bool *flag)
{
    if (json_is_boolean(item->value))
        *flag = json_is_true(item->value);
    else if (item->value)
        return pf_item_fail(item, "must be true or false");
    return true;
}

bool pf_item_choice(const pf_item *item, const char *choices, int *position)
{
    if (!item->value)
        return true;
    *position = pf_word_position(choices, pf_or_empty(json_string_value(item->value)));
    if (*position < 0 && json_is_string(item->value))
        return pf_item_fail(item, "'%s' is not one of: %s", json_string_value(item->value),
                            choices);
    return *position >= 0 || pf_item_fail(item, "must be one of: %s", choices);
}

bool pf_item_versions(const pf_item *item, pf_versions *versions)
{
    return !item->value ||
           pf_versions_parse(pf_or_empty(json_string_value(item->value)), versions) ||
           pf_item_fail(item, "must be text such as \"2.1\", \"2.1-2.4\" or \"2.1+\"");
}
