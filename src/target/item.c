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

static void add_place(const pf_item *field, pf_text *place)
{
    if (!field->parent)
        return;
    add_place(field->parent, place);
    if (field->key)
        pf_text_format(place, "%s%s", place->length > 0 ? "." : "", field->key);
    else
        pf_text_format(place, "[%zu]", field->index);
}

bool pf_item_fail(const pf_item *field, const char *format, ...)
{
    pf_text message = {.arena = field->arena};
    add_place(field, &message);
    pf_text_add(&message, message.length > 0 ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&message, format, arguments);
    va_end(arguments);
    return PF_FAIL(field->error, POOLFIX_ERROR_USAGE, "%s", pf_text_string(&message));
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

bool pf_item_check_keys(const pf_item *field, const char *keys)
{
    if (field->value && !json_is_object(field->value))
        return pf_item_fail(field, "must be an object, in braces");
    const char *key;
    json_t *value;
    json_object_foreach(field->value, key, value)
    {
        const pf_item member = pf_item_member(field, key);
        if (keys && pf_word_position(keys, key) < 0)
            return pf_item_fail(&member, "unknown key; the keys here are: %s", keys);
    }
    return true;
}

bool pf_item_text(const pf_item *field, const char **text)
{
    if (json_string_length(field->value) > 0)
        *text = pf_copy_string(field->arena, json_string_value(field->value));
    else if (field->value)
        return pf_item_fail(field, "must be some text, in quotes");
    return true;
}

bool pf_item_number(const pf_item *field, int64_t *number)
{
    if (json_is_integer(field->value))
        *number = json_integer_value(field->value);
    else if (field->value)
        return pf_item_fail(field, "must be a whole number");
    return true;
}

bool pf_item_choice(const pf_item *field, const char *choices, int *position)
{
    if (!field->value)
        return true;
    *position = pf_word_position(choices, pf_or_empty(json_string_value(field->value)));
    if (*position < 0 && json_is_string(field->value))
        return pf_item_fail(field, "'%s' is not one of: %s", json_string_value(field->value),
                            choices);
    return *position >= 0 || pf_item_fail(field, "must be one of: %s", choices);
}

bool pf_item_versions(const pf_item *field, pf_versions *versions)
{
    return !field->value ||
           pf_versions_parse(pf_or_empty(json_string_value(field->value)), versions) ||
           pf_item_fail(field, "must be text such as \"2.1\", \"2.1-2.4\" or \"2.1+\"");
}
