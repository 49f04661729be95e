#include "form/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define ANY_VERSION "poolfix/"
#define VERSION ANY_VERSION "1"

static const char *const kinds[] = {"max", "average", "lp", NULL};
static const char *const auto_pads[] = {"none", "valid", "same_upper", "same_lower", NULL};
static const char *const index_orders[] = {"none", "row_major", "column_major", "per_plane", NULL};

/* The record as numbers. Its keys are written and read by one table. */
typedef struct numbers {
    int64_t kind, auto_pad, indices, ceil_mode, count_include_pad, divisor, p, element, dequantized;
    int64_t apart, computed, guarded, computed_size;
    int64_t kernel[PF_MAX_AXES], strides[PF_MAX_AXES], dilations[PF_MAX_AXES];
    int64_t begin[PF_MAX_AXES], end[PF_MAX_AXES], adaptive[PF_MAX_AXES], sizes[PF_MAX_AXES];
} numbers;

typedef struct key {
    const char *name;
    size_t offset;
    bool per_axis, required;
    int64_t usual, least, most; /* a key is left out where all its numbers are `usual` */
    const char *const *words;   /* stand for the numbers */
} key;

#define AT(member) offsetof(numbers, member)

static const key keys[] = {
    {"pool", AT(kind), false, true, 0, 0, 0, kinds},
    {"kernel", AT(kernel), true, true, 1, 1, PF_MAX_EXTENT, NULL},
    {"strides", AT(strides), true, false, 1, 1, PF_MAX_EXTENT, NULL},
    {"dilations", AT(dilations), true, false, 1, 1, PF_MAX_EXTENT, NULL},
    {"pad_begin", AT(begin), true, false, 0, 0, PF_MAX_EXTENT, NULL},
    {"pad_end", AT(end), true, false, 0, 0, PF_MAX_EXTENT, NULL},
    {"auto_pad", AT(auto_pad), false, false, 0, 0, 0, auto_pads},
    {"adaptive", AT(adaptive), true, false, 0, 0, PF_MAX_EXTENT, NULL},
    {"ceil_mode", AT(ceil_mode), false, false, 0, 0, 1, NULL},
    {"count_include_pad", AT(count_include_pad), false, false, 0, 0, 1, NULL},
    {"divisor", AT(divisor), false, false, 0, -PF_MAX_EXTENT, PF_MAX_EXTENT, NULL},
    {"p", AT(p), false, false, 0, 0, PF_MAX_EXTENT, NULL},
    {"indices", AT(indices), false, false, 0, 0, 0, index_orders},
    {"type", AT(element), false, false, PF_FLOAT, 0, INT32_MAX, NULL},
    {"dequantized", AT(dequantized), false, false, 0, 0, INT32_MAX, NULL},
    {"size", AT(sizes), true, false, 0, 0, PF_MAX_SIZE, NULL},
    {"apart", AT(apart), false, false, 0, 0, 1, NULL},
    {"computed", AT(computed), false, false, 0, 0, 1, NULL},
    {"guarded", AT(guarded), false, false, 0, 0, 1, NULL},
    {"computed_size", AT(computed_size), false, false, 0, 0, 1, NULL},
};

static int64_t *values_of(numbers *all, const key *entry)
{
    return (int64_t *)((char *)all + entry->offset);
}

static numbers to_numbers(const pf_pool_record *record)
{
    const pf_intent *intent = &record->intent;
    numbers all = {.kind = intent->kind,
                   .auto_pad = intent->auto_pad,
                   .indices = intent->indices,
                   .ceil_mode = intent->ceil_mode,
                   .count_include_pad = intent->count_include_pad,
                   .divisor = intent->divisor,
                   .p = (int64_t)intent->p,
                   .apart = record->variant.apart,
                   .computed = record->variant.computed,
                   .guarded = record->variant.guarded,
                   .computed_size = record->has_computed_count,
                   .element = record->element,
                   .dequantized = record->dequantized_element};
    for (size_t i = 0; i < intent->rank; i++) {
        all.kernel[i] = intent->axes[i].kernel;
        all.strides[i] = intent->axes[i].stride;
        all.dilations[i] = intent->axes[i].dilation;
        all.begin[i] = intent->axes[i].pad_begin;
        all.end[i] = intent->axes[i].pad_end;
        all.adaptive[i] = intent->axes[i].adaptive;
        all.sizes[i] = record->sizes[i] == PF_DYNAMIC ? 0 : record->sizes[i];
    }
    return all;
}

static void from_numbers(const numbers *all, size_t rank, pf_pool_record *record)
{
    record->intent = (pf_intent){.kind = (pf_kind)all->kind,
                                 .auto_pad = (pf_auto_pad)all->auto_pad,
                                 .indices = (pf_indices)all->indices,
                                 .ceil_mode = all->ceil_mode,
                                 .count_include_pad = all->count_include_pad,
                                 .divisor = all->divisor,
                                 .p = (double)all->p,
                                 .rank = rank};
    record->variant =
        (pf_variant){.apart = all->apart, .computed = all->computed, .guarded = all->guarded};
    record->has_computed_count = all->computed_size;
    record->element = (int32_t)all->element;
    record->dequantized_element = (int32_t)all->dequantized;
    for (size_t i = 0; i < rank; i++) {
        record->intent.axes[i] = (pf_axis){all->kernel[i], all->strides[i], all->dilations[i],
                                           all->begin[i],  all->end[i],     all->adaptive[i]};
        record->sizes[i] = all->sizes[i] == 0 ? PF_DYNAMIC : all->sizes[i];
    }
}

/* The start of the record's line, or NULL. */
static const char *find_line(const char *text)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!pf_starts_with(line, ANY_VERSION))
            continue;
        char version = line[strlen(ANY_VERSION)];
        if (version >= '1' && version <= '9')
            return line;
    }
    return NULL;
}

bool pf_record_present(const char *doc_string)
{
    return find_line(doc_string) != NULL;
}

static void write_key(pf_text *text, const key *entry, const int64_t *values, size_t count)
{
    bool needed = entry->required;
    for (size_t i = 0; i < count; i++)
        needed = needed || values[i] != entry->usual;
    if (!needed)
        return;
    pf_text_add(text, " ");
    pf_text_add(text, entry->name);
    pf_text_add(text, "=");
    if (entry->words)
        pf_text_add(text, entry->words[*values]);
    else
        pf_text_add_ints(text, values, count, ",");
}

char *pf_record_append(const char *doc_string, const pf_pool_record *record, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    const char *rest = pf_or_empty(doc_string);
    for (const char *old; (old = find_line(rest));) {
        pf_text_add_bytes(&text, rest, (size_t)(old - rest));
        rest = old + strcspn(old, "\n");
        rest += *rest == '\n';
    }
    pf_text_add(&text, rest);
    if (text.length > 0 && text.bytes[text.length - 1] != '\n')
        pf_text_add(&text, "\n");

    numbers all = to_numbers(record);
    pf_text_add(&text, VERSION);
    for (size_t i = 0; i < PF_COUNT(keys); i++)
        write_key(&text, &keys[i], values_of(&all, &keys[i]),
                  keys[i].per_axis ? record->intent.rank : 1);
    pf_text_add(&text, " form=");
    pf_text_add(&text, record->form->name);
    return text.bytes;
}

/* How many numbers were read; 0 if the text is not a valid value. */
static size_t read_values(const key *entry, const char *text, int64_t *values)
{
    if (entry->words) {
        for (*values = 0; entry->words[*values]; ++*values)
            if (pf_equal(entry->words[*values], text))
                return 1;
        return 0;
    }
    for (size_t count = 1; count <= (entry->per_axis ? PF_MAX_AXES : 1); count++) {
        char *end;
        errno = 0;
        intmax_t value = strtoimax(text, &end, 10);
        if (errno != 0 || end == text || value < entry->least || value > entry->most)
            return 0;
        values[count - 1] = value;
        if (*end != ',')
            return *end == '\0' ? count : 0;
        text = end + 1;
    }
    return 0;
}

static bool read_pair(char *pair, numbers *all, size_t *rank, pf_pool_record *record)
{
    char *value = strchr(pair, '=');
    if (!value)
        return false;
    *value++ = '\0';
    if (pf_equal(pair, "form"))
        return (record->form = pf_form_named(value)) != NULL;
    for (size_t i = 0; i < PF_COUNT(keys); i++) {
        if (!pf_equal(keys[i].name, pair))
            continue;
        size_t count = read_values(&keys[i], value, values_of(all, &keys[i]));
        if (keys[i].per_axis && *rank == 0)
            *rank = count;
        return count > 0 && (!keys[i].per_axis || count == *rank);
    }
    return false;
}

static bool axis_is_coherent(const pf_intent *intent, const pf_axis *axis)
{
    bool padded = axis->pad_begin > 0 || axis->pad_end > 0;
    if (axis->adaptive > 0)
        return axis->kernel == 1 && axis->stride == 1 && axis->dilation == 1 && !padded &&
               intent->auto_pad == PF_PAD_EXPLICIT;
    return pf_axis_span(axis) <= PF_MAX_EXTENT && !(padded && intent->auto_pad != PF_PAD_EXPLICIT);
}

static bool is_coherent(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (!axis_is_coherent(intent, &intent->axes[i]))
            return false;
    return (intent->kind == PF_MAX || intent->indices == PF_INDICES_NONE) &&
           (intent->kind == PF_AVERAGE || (!intent->count_include_pad && intent->divisor == 0)) &&
           (intent->kind == PF_LP) == (intent->p > 0);
}

bool pf_record_parse(const char *doc_string, pf_arena *arena, pf_pool_record *record)
{
    const char *line = find_line(doc_string);
    if (!pf_starts_with(line, VERSION " "))
        return false;
    pf_text copy = {.arena = arena};
    line += strlen(VERSION);
    pf_text_add_bytes(&copy, line, strcspn(line, "\r\n"));

    numbers all;
    for (size_t i = 0; i < PF_COUNT(keys); i++)
        for (size_t j = 0; j < (keys[i].per_axis ? PF_MAX_AXES : 1); j++)
            values_of(&all, &keys[i])[j] = keys[i].usual;
    *record = (pf_pool_record){0};
    size_t rank = 0;
    char *rest;
    for (char *pair = strtok_r(copy.bytes, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest))
        if (!read_pair(pair, &all, &rank, record))
            return false;
    from_numbers(&all, rank, record);
    return record->form && rank > 0 && is_coherent(&record->intent);
}
