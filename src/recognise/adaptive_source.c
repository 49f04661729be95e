/* What dynamo's metadata says of the Python behind a node: the modules that it lies in, and the
 * stack trace, whose last line is the call itself. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "recognise/adaptive.h"
#include "recognise/fx.h"
#include "recognise/source.h"
#include "shape/step.h"

static const char *trace_of(const pf_node *node)
{
    return pf_or_empty(pf_node_metadata(node, "pkg.torch.onnx.stack_trace"));
}

bool pf_same_source(const pf_node *left, const pf_node *right)
{
    return *trace_of(left) && pf_equal(trace_of(left), trace_of(right));
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The lines under the last "File" line, or without one the last line. Python shows a statement
 * whole from 3.13 on. */
static const char *last_statement(const char *trace)
{
    const char *last = trace, *under_file = NULL;
    for (const char *line = trace; *line;) {
        const char *text = line + strspn(line, " \t\r"), *end = text + strcspn(text, "\n");
        line = end + (*end != '\0');
        last = end > text ? text : last;
        under_file = pf_starts_with(text, "File \"") ? line : under_file;
    }
    return under_file ? under_file : last;
}

/* That statement in one spelling: without comments or the marks that underline it, and with a
 * space only between two words. */
static const char *last_line(const pf_node *node, pf_arena *arena)
{
    pf_text line = {.arena = arena};
    bool spaced = false;
    for (const char *at = last_statement(trace_of(node)); *at; at++) {
        if (*at == '#') {
            at += strcspn(at, "\n") - 1;
        } else if (isspace((unsigned char)*at) || strchr("\\^~", *at)) {
            spaced = true;
        } else {
            if (spaced && is_word(*at) && line.length > 0 && is_word(line.bytes[line.length - 1]))
                pf_text_add(&line, " ");
            pf_text_add_bytes(&line, at, 1);
            spaced = false;
        }
    }
    return pf_text_string(&line);
}

static size_t occurrences(const char *line, const char *word)
{
    size_t count = 0;
    for (; (line = strstr(line, word)); line++)
        count++;
    return count;
}

/* How often the line calls an adaptive pool. 0 if the node may stem from another kind of call. */
static size_t find_calls(const char *line, pf_kind kind, const char **first)
{
    const char *name = kind == PF_MAX ? "adaptive_max_pool" : "adaptive_avg_pool";
    size_t pools = occurrences(line, name + strlen("adaptive_"));
    *first = strstr(line, name);
    if (pools > 0)
        return occurrences(line, name) == pools ? pools : 0;
    *first = strstr(line, "interpolate");
    bool is_area = strstr(line, "'area'") || strstr(line, "\"area\"");
    /* With a scale factor the kernel is right at every size that it divides. */
    return kind == PF_AVERAGE && is_area && !strstr(line, "scale_factor")
               ? occurrences(line, "interpolate")
               : 0;
}

static const char *modules_of(const pf_node *node)
{
    return pf_or_empty(pf_node_metadata(node, "pkg.torch.onnx.class_hierarchy"));
}

bool pf_source_is_adaptive(const pf_node *node, pf_kind kind, pf_arena *arena)
{
    const char *modules = modules_of(node);
    const char *call;
    return strstr(modules, kind == PF_MAX ? "torch.nn.modules.pooling.AdaptiveMaxPool"
                                          : "torch.nn.modules.pooling.AdaptiveAvgPool") ||
           find_calls(last_line(node, arena), kind, &call) > 0;
}

static const char *skip(const char *text, const char *word)
{
    return pf_starts_with(text, word) ? text + strlen(word) : text;
}

/* The comma or the bracket after an argument, or the end of the line. */
static const char *end_of_argument(const char *text)
{
    for (int depth = 0; *text && (depth > 0 || !strchr(",)]", *text)); text++)
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    return text;
}

static const char *second_argument(const char *call)
{
    const char *bracket = strchr(call, '(');
    const char *end = bracket ? end_of_argument(bracket + 1) : NULL;
    return end && *end == ',' ? skip(skip(end + 1, "output_size="), "size=") : NULL;
}

/* The text after a positive number or None, or NULL. */
static const char *read_count(const char *text, int64_t *count)
{
    *count = 0;
    if (pf_starts_with(text, "None"))
        return text + strlen("None");
    char *end;
    errno = 0;
    *count = strtoimax(text, &end, 10);
    return errno == 0 && *count > 0 && *count <= PF_MAX_EXTENT ? end : NULL;
}

static bool read_output_size(const char *call, size_t rank, int64_t *counts)
{
    const char *text = second_argument(call);
    if (!text)
        return false;
    bool is_list = *text == '(' || *text == '[';
    int64_t read[PF_MAX_AXES];
    size_t count = 0;
    do {
        if (count == rank || !(text = read_count(text + is_list, &read[count++])))
            return false;
    } while (is_list && *text == ',' && text[1] != ')' && text[1] != ']');
    if (is_list) {
        text = skip(text, ",");
        text = skip(text, *text == ']' ? "]" : ")");
    }
    if (*text != ',' && *text != ')')
        return false;
    /* A 1-D pool is exported as a 2-D one of height 1. */
    bool is_1d = pf_starts_with(call, "adaptive_avg_pool1d") ||
                 pf_starts_with(call, "adaptive_max_pool1d") || (is_list && count == 1);
    for (size_t i = 0; i < rank; i++)
        counts[i] = is_1d && i + 1 < rank ? 1 : read[count == rank ? i : 0];
    return count == rank || count == 1;
}

/* Of several calls on the line, a global average is none that gives a pool node. The rest must
 * agree. */
bool pf_source_output_size(const pf_node *node, pf_kind kind, size_t rank, pf_arena *arena,
                           int64_t *counts)
{
    const char *call;
    size_t calls = find_calls(last_line(node, arena), kind, &call);
    const char *name = calls > 0 && *call == 'a' ? "adaptive_" : "interpolate";
    const int64_t ones[PF_MAX_AXES] = {1, 1, 1};
    int64_t said[PF_MAX_AXES];
    bool found = false;
    for (size_t i = 0; i < calls && call; i++, call = strstr(call + 1, name)) {
        if (!read_output_size(call, rank, said))
            return false;
        if (calls > 1 && kind == PF_AVERAGE && memcmp(said, ones, rank * sizeof *said) == 0)
            continue;
        if (found && memcmp(said, counts, rank * sizeof *said) != 0)
            return false;
        memcpy(counts, said, rank * sizeof *said);
        found = true;
    }
    return found;
}

bool pf_is_from_dynamo(const pf_node *node)
{
    return pf_fx_call(node) || pf_starts_with(node->proto->name, "node_");
}

static bool reads_a_size(const char *line)
{
    return strstr(line, ".size(") || strstr(line, ".shape");
}

bool pf_source_reads_size(const pf_node *node, pf_arena *arena)
{
    return reads_a_size(last_line(node, arena));
}

bool pf_source_divides(const pf_node *node, pf_arena *arena)
{
    return strstr(last_line(node, arena), "//");
}

bool pf_source_subtracts(const pf_node *node, int64_t number, pf_arena *arena)
{
    const char *line = last_line(node, arena);
    for (const char *at = line; reads_a_size(line) && (at = strpbrk(at, ")]")); at++) {
        if (at[1] == '-' && strtoimax(at + 2, NULL, 10) == number)
            return true;
    }
    return false;
}

static const char *only_resize(const pf_node *node, pf_arena *arena)
{
    const char *line = last_line(node, arena);
    return occurrences(line, "interpolate(") == 1 ? strstr(line, "interpolate(") : "";
}

bool pf_source_resizes_to(const pf_node *node, size_t rank, pf_arena *arena, int64_t *sides)
{
    return rank > 0 && rank <= PF_MAX_AXES &&
           read_output_size(only_resize(node, arena), rank, sides);
}

bool pf_source_multiplies_size(const pf_node *node, pf_arena *arena)
{
    const char *size = pf_or_empty(second_argument(only_resize(node, arena)));
    const char *end = end_of_argument(size);
    for (const char *at = size; at < end; at++)
        if (*at == '*' && at > size && !strchr("([,", at[-1])) /* one in front unpacks a list */
            return true;
    return false;
}

bool pf_source_pads_end(const pf_node *node, pf_arena *arena)
{
    const char *line = last_line(node, arena), *call = strstr(line, "pad(");
    const char *amounts = call && occurrences(line, "pad(") == 1 ? second_argument(call) : NULL;
    amounts = skip(pf_or_empty(amounts), "pad=");
    return pf_starts_with(amounts, "(0,") || pf_starts_with(amounts, "[0,");
}

bool pf_source_is_floor_division(const pf_node *node)
{
    return pf_starts_with(node->proto->name, "node_floordiv") ||
           strstr(pf_or_empty(pf_fx_call(node)), "target=operator.floordiv");
}

bool pf_source_reads_axis(const pf_node *node, size_t rank, pf_arena *arena, size_t *axis)
{
    const char *line = last_line(node, arena), *call = strstr(line, ".size(");
    const char *item = strstr(line, ".shape[");
    if (occurrences(line, ".size(") + occurrences(line, ".shape") != 1 || !(call || item))
        return false;
    const char *start = call ? call + strlen(".size(") : item + strlen(".shape[");
    char *end;
    int64_t index = strtoimax(start, &end, 10);
    return end > start && (*end == ')' || *end == ']') && pf_resolve_axis(index, rank, axis);
}

bool pf_source_spells(const pf_node *node, int64_t number, pf_arena *arena)
{
    const char *line = last_line(node, arena), *digits = pf_format(arena, "%" PRId64, number);
    for (const char *at = line; !reads_a_size(line) && (at = strstr(at, digits)); at++) {
        bool continues = at > line && (is_word(at[-1]) || at[-1] == '.');
        bool is_subscript =
            at > line + 1 && at[-1] == '[' && (is_word(at[-2]) || strchr(")]", at[-2]));
        if (!continues && !is_subscript && !isalnum((unsigned char)at[strlen(digits)]))
            return true;
    }
    return false;
}

/* An adaptive average becomes avg_pool2d(x, kernel, kernel), and a maximum
 * max_pool2d_with_indices(x, kernel). */
/* `call` may be NULL. */
static bool is_written_like_adaptive(const pf_pool *pool, const char *call, pf_arena *arena)
{
    const pf_intent *intent = &pool->intent;
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].kernel != intent->axes[i].stride)
            return false;
    if (intent->ceil_mode || pf_intent_has_pads(intent) || pf_intent_is_dilated(intent))
        return false;
    pf_ints unused;
    if (call && pf_fx_ints(call, 2, "stride", arena, &unused) != (intent->kind == PF_AVERAGE))
        return false;
    if (intent->kind == PF_MAX)
        return strstr(call ? call : pf_or_empty(pool->node->proto->name), "with_indices");
    return intent->count_include_pad && !(call && pf_fx_ints(call, 3, "padding", arena, &unused));
}

static bool only_converts(const char *text)
{
    size_t conversions =
        occurrences(text, "int(") + occurrences(text, "list(") + occurrences(text, "tuple(");
    return occurrences(text, "(") == conversions && !strpbrk(text, "0123456789.*/%+-");
}

/* Whether the kernel is the last `rank` sizes of the tensor that the call pools. */
static bool lists_own_sides(const char *call, const char *kernel, size_t rank, pf_arena *arena)
{
    const char *input = strchr(call, '(') + 1;
    int length = (int)(end_of_argument(input) - input);
    const char *slices[] = {"2:", pf_format(arena, "-%zu:", rank)};
    const char *readers[] = {"shape", "size()"};
    for (size_t i = 0; i < PF_COUNT(readers) * PF_COUNT(slices); i++) {
        const char *sides =
            pf_format(arena, "%.*s.%s[%s]", length, input, readers[i / 2], slices[i % 2]);
        const char *at = strstr(kernel, sides);
        if (at && (at == kernel || strchr(" (=", at[-1])))
            return only_converts(
                pf_format(arena, "%.*s%s", (int)(at - kernel), kernel, at + strlen(sides)));
    }
    return false;
}

pf_kernel_source pf_source_of_kernel(const pf_pool *pool, pf_arena *arena)
{
    const pf_node *node = pool->node;
    if (!pf_is_from_dynamo(node))
        return PF_KERNEL_UNTOLD;
    const char *line = last_line(node, arena), *modules = modules_of(node);
    /* Indices come with a second pool of 1x1, whose values nothing reads. */
    if (!pf_value_is_used(pool->output) ||
        (strstr(modules, "torch.nn.modules.pooling.") && !strstr(modules, "pooling.Adaptive")))
        return PF_KERNEL_LITERAL;
    const char *call = strstr(line, pool->intent.kind == PF_MAX ? "max_pool" : "avg_pool");
    if (!call || strstr(line, "adaptive_"))
        return is_written_like_adaptive(pool, pf_fx_call(node), arena) ? PF_KERNEL_HIDDEN
                                                                       : PF_KERNEL_UNTOLD;
    const char *argument = pf_or_empty(second_argument(call));
    argument = pf_format(arena, "%.*s", (int)(end_of_argument(argument) - argument), argument);
    if (reads_a_size(argument))
        return occurrences(line, "_pool") == 1 &&
                       lists_own_sides(call, argument, pool->intent.rank, arena)
                   ? PF_KERNEL_WHOLE_INPUT
                   : PF_KERNEL_FROM_SIZE;
    const char *kernel = skip(skip(argument, "kernel_size="), "(");
    return isdigit((unsigned char)*skip(kernel, "[")) && !reads_a_size(line) ? PF_KERNEL_LITERAL
                                                                             : PF_KERNEL_UNTOLD;
}

bool pf_source_clears_kernel(const pf_pool *pool, pf_arena *arena)
{
    if (!pf_fx_call(pool->node) || !pf_value_is_used(pool->output) ||
        !is_written_like_adaptive(pool, NULL, arena))
        return false;
    pf_kernel_source source = pf_source_of_kernel(pool, arena);
    return source == PF_KERNEL_LITERAL || source == PF_KERNEL_UNTOLD;
}
