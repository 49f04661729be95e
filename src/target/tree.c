#include "target/tree.h"

#include <jansson.h>
#include <stdlib.h>

static pf_tree tree_of(json_t *value, const char *key, pf_arena *arena)
{
    pf_tree tree = {.key = key ? pf_copy_string(arena, key) : NULL};
    pf_tree *items = PF_NEW_ARRAY(arena, pf_tree, json_array_size(value) + json_object_size(value));
    tree.items = items;
    for (; tree.count < json_array_size(value); tree.count++)
        items[tree.count] = tree_of(json_array_get(value, tree.count), NULL, arena);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        items[tree.count++] = tree_of(json_object_iter_value(at), json_object_iter_key(at), arena);
    if (json_is_string(value))
        tree.text = pf_copy_string(arena, json_string_value(value));
    tree.number = json_is_true(value) ? 1 : json_integer_value(value);
    tree.kind = json_is_object(value)    ? PF_TREE_OBJECT
                : json_is_array(value)   ? PF_TREE_LIST
                : json_is_string(value)  ? PF_TREE_TEXT
                : json_is_integer(value) ? PF_TREE_NUMBER
                : json_is_boolean(value) ? PF_TREE_FLAG
                                         : PF_TREE_OTHER;
    return tree;
}

static const char *take_word(const char **at)
{
    const char *word = *at;
    *at += strlen(word) + 1;
    return word;
}

/* A letter for the kind, and a text or a number that a NUL ends; then that many items, or bytes. */
static void unpack(const char **at, pf_tree *tree, pf_arena *arena)
{
    static const char kinds[] = "?oltnfp"; /* in the order of pf_tree_kind */
    const char *word = take_word(at);
    tree->kind = (pf_tree_kind)(strchr(kinds, *word++) - kinds);
    int64_t number = tree->kind == PF_TREE_TEXT ? 0 : strtoll(word, NULL, 10);
    if (tree->kind == PF_TREE_TEXT) {
        tree->text = word;
    } else if (tree->kind == PF_TREE_PACKED) {
        tree->text = *at;
        *at += number;
    } else if (tree->kind == PF_TREE_NUMBER || tree->kind == PF_TREE_FLAG) {
        tree->number = number;
    } else {
        pf_tree *items = PF_NEW_ARRAY(arena, pf_tree, (size_t)number);
        for (tree->items = items; tree->count < (size_t)number; tree->count++) {
            items[tree->count].key = tree->kind == PF_TREE_OBJECT ? take_word(at) : NULL;
            unpack(at, &items[tree->count], arena);
        }
    }
}

const pf_tree *pf_tree_unpack(const char *packed, pf_arena *arena)
{
    pf_tree *tree = PF_NEW(arena, pf_tree);
    unpack(&packed, tree, arena);
    return tree;
}

static void release_document(void *document)
{
    json_decref(*(json_t **)document);
}

const pf_tree *pf_tree_parse(const char *text, size_t size, pf_arena *arena, pf_error *error)
{
    pf_arena *scratch = pf_arena_child(arena);
    json_t **document = PF_NEW(scratch, json_t *);
    pf_arena_on_free(scratch, release_document, document);
    json_error_t fault;
    *document = json_loadb(text, size, JSON_REJECT_DUPLICATES, &fault);
    /* jansson often gives no reason when memory has run out. */
    if (!*document && (!fault.text[0] || json_error_code(&fault) == json_error_out_of_memory))
        pf_arena_exhausted(arena);
    pf_tree *tree = *document ? PF_NEW(arena, pf_tree) : NULL;
    if (tree)
        *tree = tree_of(*document, NULL, arena);
    else
        pf_error_set(error, POOLFIX_ERROR_USAGE, "line %d, column %d: not JSON in UTF-8: %s",
                     fault.line, fault.column, fault.text);
    pf_arena_free(scratch);
    return tree;
}
