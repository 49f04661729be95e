#include "probe/trait.h"

#include <inttypes.h>

#include "probe/recipe.h"

enum {
    COMMON = PF_COMMON_TRAIT,
    RARE = 6,
    ODD = PF_ODD_TRAIT,
    ANY_NODE = PF_TRAIT_OF_ANY_NODE,
    CONTEXT = PF_TRAIT_CONTEXT,
    SIZE = PF_TRAIT_OF_SIZE,
    MAX_NUMBER = 40, /* for a bound */
};

typedef enum test {
    IS,
    IS_NOT,
    MULTIPLE_OF,
    /* These give a series: from `number` up, from `number` down, and one for each operator. */
    AT_LEAST,
    AT_MOST,
    IS_OPERATOR,
} test;

typedef struct pattern {
    pf_fact fact;
    test test;
    int64_t number;
    const char *phrase; /* in a series, the start of it */
    int cost;
    unsigned uses;
    const char *words[3], *attribute;
} pattern;

/* clang-format off */
static const pattern patterns[] = {
    {PF_FACT_CEIL_MODE, IS, 1, "with ceil_mode", .cost = COMMON - 1},
    {PF_FACT_PADDED, IS, 1, "with pads", .cost = COMMON - 1},
    {PF_FACT_UNEVEN_PADS, IS, 1, "with uneven pads", .cost = COMMON - 1},
    {PF_FACT_DILATED, IS, 1, "with dilations", .cost = COMMON - 1},
    {PF_FACT_DYNAMIC, IS, 1, "of dynamic size", COMMON - 1, .uses = ANY_NODE | CONTEXT},
    {PF_FACT_OVERHANG, IS, 1, "with a window past the pads", .cost = COMMON},
    {PF_FACT_COUNT_INCLUDE_PAD, IS, 1, "with count_include_pad", .cost = COMMON},
    {PF_FACT_COUNT_INCLUDE_PAD, IS, 0, "without count_include_pad", .cost = COMMON},
    {PF_FACT_RANK, IS_NOT, 4, "of a rank other than 4", COMMON, .uses = ANY_NODE},
    {PF_FACT_RANK, IS, 3, "in 1-D", COMMON, .uses = ANY_NODE | CONTEXT},
    {PF_FACT_RANK, IS, 5, "in 3-D", COMMON, .uses = ANY_NODE | CONTEXT},
    {PF_FACT_RANK, IS, 4, "in 2-D", RARE, .uses = CONTEXT},
    {PF_FACT_BATCH, IS_NOT, 1, "of a batch", RARE, .uses = ANY_NODE},
    {PF_FACT_BATCH, IS, 0, "of a dynamic batch", RARE, ANY_NODE, .words = {"dynamic"}},
    {PF_FACT_DYNAMIC, IS, 0, "of static size", ODD, .uses = CONTEXT},
    {PF_FACT_TYPE, IS_NOT, 0, "of integers", RARE, ANY_NODE, .words = {"float", "bool"}},
    {PF_FACT_INDICES, IS_NOT, 0, "with Indices", COMMON - 1, .words = {"none"}},
    {PF_FACT_INDICES, IS, 0, "with storage_order", COMMON, .words = {"column_major"}},
    {PF_FACT_AUTO_PAD, IS_NOT, 0, "with auto_pad", COMMON, .words = {"none"}},
    {PF_FACT_AUTO_PAD, IS, 0, "with SAME pads", COMMON, .words = {"same_upper", "same_lower"}},
    {PF_FACT_AUTO_PAD, IS, 0, "with SAME_LOWER", RARE, .words = {"same_lower"}},
    {PF_FACT_AUTO_PAD, IS, 0, "with auto_pad=VALID", RARE, CONTEXT, .words = {"valid"}},
    {PF_FACT_SMALL_INPUT, IS, 1, "of an input smaller than the window", .cost = COMMON},
    {PF_FACT_SQUARE_KERNEL, IS, 0, "with an oblong kernel", COMMON, .uses = SIZE},
    {PF_FACT_EQUAL_STRIDES, IS, 0, "with unequal strides", COMMON, .uses = SIZE},
    {PF_FACT_EQUAL_PADS, IS, 0, "with pads that differ between axes", COMMON, .uses = SIZE},
    {PF_FACT_SKIPS_CELLS, IS, 1, "with a stride beyond the kernel", COMMON, .uses = SIZE},
    {PF_FACT_PAD_OVER_HALF, IS, 1, "with a pad beyond half the kernel", COMMON, .uses = SIZE},
    {PF_FACT_BEGIN_PADS, IS, 1, "with pads at the start", RARE, .uses = SIZE},
    {PF_FACT_BEGIN_PADS, IS, 0, "without pads at the start", RARE, .uses = SIZE},
    {PF_FACT_PAD_LEFT, IS, 0, "without a left pad", RARE, .uses = SIZE},
    {PF_FACT_PAD_LEFT, IS_NOT, 0, "with a left pad", RARE, .uses = SIZE},
    {PF_FACT_PAD_RIGHT, IS_NOT, 0, "with a right pad", RARE, .uses = SIZE},
    {PF_FACT_PADS_CHANNELS, IS, 1, "of the channels", .cost = COMMON},
    {PF_FACT_CROPS, IS, 1, "by a negative amount", .cost = COMMON},
    {PF_FACT_INFINITE_FILL, IS, 1, "with an infinite fill", .cost = COMMON - 1},
    {PF_FACT_FILL, IS_NOT, 0, "with any fill", COMMON, .words = {"none"}},
    {PF_FACT_FILL, IS_NOT, 0, "with a fill other than zero", COMMON, .words = {"none", "zero", "negative-zero"}},
    {PF_FACT_FILL, IS, 0, "with a constant fill other than zero", COMMON, .words = {"lowest", "negative", "positive"}},
    {PF_FACT_FILL, IS, 0, "with a constant fill below zero", RARE, .words = {"lowest", "negative"}},
    {PF_FACT_FILL, IS, 0, "with the lowest fill", COMMON, .words = {"lowest"}},
    {PF_FACT_FILL, IS, 0, "with a fill of zeros", COMMON, .words = {"zero", "negative-zero"}},
    {PF_FACT_FILL, IS, 0, "with a fill of +0.0", RARE, .words = {"zero"}},
    {PF_FACT_FILL, IS, 0, "with a fill of -0.0", RARE, .words = {"negative-zero"}},
    {PF_FACT_FILL, IS, 0, "with a fill that is no constant", COMMON, .words = {"edge", "computed"}},
    {PF_FACT_FILL, IS, 0, "with the edge as fill", COMMON, .words = {"edge"}},
    {PF_FACT_FILL, IS, 0, "with a reflected or computed fill", RARE, .words = {"computed"}},
    {PF_FACT_STRIDED, IS, 1, "with steps", .cost = COMMON},
    {PF_FACT_INDEX_LIST, IS, 1, "of several indices", .cost = COMMON},
    {PF_FACT_BROADCAST, IS, 1, "of inputs that differ in shape", .cost = RARE},
    {PF_FACT_INPUT_1, IS, 0, "with a constant second input", RARE, .words = {"constant"}},
    {PF_FACT_INPUT_1, IS, 0, "with a computed second input", RARE, .words = {"computed", "dynamic"}},
    {PF_FACT_PRODUCER, IS, 0, "in a model from PyTorch", ODD, CONTEXT, .words = {"pytorch"}},
    {PF_FACT_PRODUCER, IS_NOT, 0, "in a model from elsewhere", ODD, CONTEXT, .words = {"pytorch"}},
    {PF_FACT_CHANNELS, MULTIPLE_OF, 8, "of a multiple of 8 channels", ODD, .uses = CONTEXT | SIZE},
    {PF_FACT_EVEN_KERNEL, IS, 1, "with an even kernel", RARE, .uses = SIZE},
    {PF_FACT_SMALLEST_KERNEL, IS, 1, "with a kernel of 1 on some axis", COMMON + 1, .uses = SIZE},
    {PF_FACT_KERNEL_WIDTH, IS, 1, "with a kernel width of 1", RARE, .uses = SIZE},
    {PF_FACT_KERNEL_HEIGHT, IS, 1, "with a kernel height of 1", RARE, .uses = SIZE},
    {PF_FACT_KERNEL_WIDTH, IS, 2, "with a kernel width of 2", ODD, .uses = SIZE},
    {PF_FACT_STRIDE_WIDTH, IS, 2, "with a stride of 2 across", ODD, .uses = SIZE},
    {0, AT_LEAST, 2, "with a kernel of", COMMON, .uses = SIZE, .attribute = "kernel_shape"},
    {0, AT_LEAST, 2, "with a stride of", COMMON, .uses = SIZE, .attribute = "strides"},
    {0, AT_LEAST, 3, "with a dilation of", RARE, .uses = SIZE, .attribute = "dilations"},
    {0, AT_MOST, 2, "with kernels of", RARE, .uses = SIZE, .attribute = "kernel_shape"},
    {0, AT_MOST, 1, "with strides of", RARE, .uses = SIZE, .attribute = "strides"},
    {PF_FACT_LARGEST_PAD, AT_LEAST, 2, "with a pad of", COMMON + 1, .uses = SIZE},
    {PF_FACT_KERNEL_WIDTH, AT_LEAST, 2, "with a kernel width of", ODD, .uses = SIZE},
    {PF_FACT_KERNEL_HEIGHT, AT_LEAST, 2, "with a kernel height of", ODD, .uses = SIZE},
    {PF_FACT_STRIDE_WIDTH, AT_LEAST, 2, "with a stride across of", ODD, .uses = SIZE},
    {PF_FACT_STRIDE_HEIGHT, AT_LEAST, 2, "with a stride down of", ODD, .uses = SIZE},
    {PF_FACT_OPSET, AT_LEAST, PF_KIT_OPSET + 1, "at opset", COMMON + 1, .uses = CONTEXT},
    {PF_FACT_OPSET, AT_MOST, 21, "at opset", ODD, .uses = CONTEXT},
    {PF_FACT_CHANNELS, AT_LEAST, 3, "with a channel count of", ODD, .uses = SIZE},
    {PF_FACT_WIDTH, AT_LEAST, 8, "of width", ODD + 2, .uses = SIZE},
    {PF_FACT_HEIGHT, AT_LEAST, 8, "of height", ODD + 2, .uses = SIZE},
    {PF_FACT_BEFORE, IS_OPERATOR, 0, "before", .cost = ODD},
    {PF_FACT_AFTER, IS_OPERATOR, 0, "after", .cost = ODD + 1},
};
/* clang-format on */

static pf_trait trait_of(const pattern *from, pf_arena *arena)
{
    pf_condition condition = {.fact = from->fact,
                              .attribute = from->attribute,
                              .negated = from->test == IS_NOT,
                              .least = INT64_MIN,
                              .most = INT64_MAX,
                              .multiple_of = from->test == MULTIPLE_OF ? from->number : 1};
    for (size_t i = 0; i < PF_COUNT(from->words) && from->words[i]; i++)
        PF_PUSH(arena, &condition.choices, (pf_datum){.word = from->words[i]});
    if (from->test <= IS_NOT && !from->words[0])
        PF_PUSH(arena, &condition.choices, (pf_datum){.number = from->number});
    return (pf_trait){condition, from->phrase, from->cost, from->uses, (size_t)(from - patterns)};
}

static void add_bounds(pf_traits *traits, const pattern *from, pf_arena *arena)
{
    bool rises = from->test == AT_LEAST;
    for (int64_t bound = from->number; bound > 0 && bound <= MAX_NUMBER; bound += rises ? 1 : -1) {
        pf_trait trait = trait_of(from, arena);
        *(rises ? &trait.condition.least : &trait.condition.most) = bound;
        trait.phrase =
            pf_format(arena, "%s %" PRId64 " or %s", from->phrase, bound, rises ? "more" : "less");
        PF_PUSH(arena, traits, trait);
    }
}

static void add_neighbours(pf_traits *traits, const pattern *from, const pf_words *operators,
                           pf_arena *arena)
{
    for (size_t i = 0; i < operators->count; i++) {
        pf_trait trait = trait_of(from, arena);
        PF_PUSH(arena, &trait.condition.choices, (pf_datum){.word = operators->items[i]});
        trait.phrase = pf_format(arena, "%s %s", from->phrase, operators->items[i]);
        PF_PUSH(arena, traits, trait);
    }
}

pf_traits pf_traits_of(const pf_words *operators, pf_arena *arena)
{
    pf_traits traits = {0};
    for (const pattern *from = patterns; from < patterns + PF_COUNT(patterns); from++) {
        if (from->test == IS_OPERATOR)
            add_neighbours(&traits, from, operators, arena);
        else if (from->test >= AT_LEAST)
            add_bounds(&traits, from, arena);
        else
            PF_PUSH(arena, &traits, trait_of(from, arena));
    }
    return traits;
}

const pf_trait *pf_trait_on(const pf_traits *traits, pf_fact fact)
{
    const pf_trait *trait = traits->items;
    while (trait->condition.fact != fact)
        trait++;
    return trait;
}

bool pf_traits_combine(const pf_trait *one, const pf_trait *other)
{
    const pf_condition *left = &one->condition, *right = &other->condition;
    if (left->fact != right->fact || !pf_equal(left->attribute, right->attribute))
        return true;
    return one->series != other->series && left->choices.count + right->choices.count == 0;
}
