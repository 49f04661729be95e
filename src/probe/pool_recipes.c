/* The pools of the kit. Most rows differ from a plain pool in one way, so that a fault has one
 * explanation. */
#include <inttypes.h>

#include "form/catalog.h"
#include "probe/recipe.h"

enum {
    NEWEST_OPSET = 25,
    NEWEST_IR_VERSION = 13,
};

enum {
    /* A row gives one case for each of these that it has. */
    MAX = 1 << 0,
    AVERAGE = 1 << 1,
    COUNTED = 1 << 2, /* an average with count_include_pad */
    NORM = 1 << 3,
    BOTH = MAX | AVERAGE,
    ALL = BOTH | COUNTED,

    CEIL = 1 << 4,
    LINE = 1 << 5, /* 1-D, and not 2-D */
    CUBE = 1 << 6,
    DYNAMIC = 1 << 7,
    BATCH = 1 << 8,
    ANY_BATCH = 1 << 9,
    FOREIGN = 1 << 10,
    APART = 1 << 11,
    COMPUTED = 1 << 12,
    CONVERTIBLE = 1 << 13,
};

typedef struct extent {
    int64_t size, kernel, stride, begin, end, dilation, adaptive;
} extent;

typedef struct row {
    const char *name;
    unsigned traits;
    pf_auto_pad auto_pad;
    extent across, down; /* without `down`, all axes are alike */
    int64_t opset, channels;
    pf_indices indices;
    pf_fill fill;
    int64_t front; /* what a Pad in front adds at each end */
    const char *form;
} row;

#define AXIS(size, kernel, stride, begin, end) \
    {                                          \
        size, kernel, stride, begin, end, 1, 0 \
    }
#define DILATED(size, kernel, stride, pad, dilation) \
    {                                                \
        size, kernel, stride, pad, pad, dilation, 0  \
    }
#define ADAPTIVE(size, windows)      \
    {                                \
        size, 1, 1, 0, 0, 1, windows \
    }

#define PLAIN AXIS(8, 2, 2, 0, 0)
#define PADDED AXIS(7, 3, 2, 1, 1)
#define END_PADDED AXIS(8, 3, 2, 0, 1)
#define OVERHANG AXIS(7, 2, 2, 0, 0)
#define PADDED_OVERHANG AXIS(8, 3, 2, 1, 1)
#define DROPPED AXIS(5, 2, 2, 1, 1) /* PyTorch drops a last window that starts in the padding */

/* clang-format off */
static const row windows[] = {
    {"plain", ALL | NORM, .across = PLAIN},
    {"stride-1", ALL, .across = AXIS(12, 3, 1, 0, 0), .channels = 8},
    {"kernel-1", BOTH, .across = AXIS(7, 1, 2, 0, 0)},
    {"kernel-3", BOTH, .across = AXIS(9, 3, 2, 0, 0), .channels = 1},
    {"kernel-4", BOTH, .across = AXIS(10, 4, 1, 0, 0)},
    {"kernel-5", BOTH, .across = AXIS(20, 5, 1, 0, 0)},
    {"kernel-7", BOTH, .across = AXIS(7, 7, 1, 0, 0)},
    {"kernel-8", AVERAGE, .across = AXIS(12, 8, 2, 0, 0)},
    {"kernel-9", MAX, .across = AXIS(12, 9, 1, 0, 0)},
    {"kernel-13", BOTH, .across = AXIS(17, 13, 2, 0, 0)},
    {"kernel-32", BOTH, .across = AXIS(34, 32, 1, 0, 0)},
    {"stride-3", BOTH, .across = AXIS(9, 3, 3, 0, 0)},
    {"stride-4", BOTH, .across = AXIS(12, 4, 4, 0, 0)},
    {"stride-8", BOTH, .across = AXIS(16, 8, 8, 0, 0)},
    {"gaps", BOTH, .across = AXIS(8, 2, 3, 0, 0)},
    {"wide-kernel", BOTH, .across = AXIS(9, 3, 2, 0, 0), .down = PLAIN},
    {"tall-kernel", BOTH, .across = AXIS(20, 1, 2, 0, 0), .down = AXIS(19, 3, 2, 0, 0), .channels = 8},
    {"unequal-strides", BOTH, .across = PLAIN, .down = AXIS(6, 2, 1, 0, 0)},
    {"tall-input", BOTH, .across = AXIS(9, 4, 1, 0, 0), .down = AXIS(24, 4, 1, 0, 0), .channels = 3},
    {"tall-input-oblong", COUNTED, .across = AXIS(9, 2, 1, 0, 0), .down = AXIS(23, 3, 1, 0, 0), .channels = 16},
    {"lone-window", MAX, .across = AXIS(4, 3, 2, 0, 0)},

    {"padded", ALL, .across = PADDED},
    {"padded-stride-1", ALL, .across = AXIS(6, 3, 1, 1, 1)},
    {"padded-kernel-2", BOTH, .across = AXIS(16, 2, 2, 1, 1), .channels = 8},
    {"padded-narrow-kernel", MAX | COUNTED, .across = AXIS(14, 2, 2, 1, 1), .down = AXIS(9, 3, 2, 1, 1), .channels = 8},
    {"padded-flat-input", COUNTED, .across = AXIS(12, 3, 2, 1, 1), .down = AXIS(2, 3, 2, 1, 1), .channels = 16},
    {"end-pads-stride-4", AVERAGE, .across = AXIS(13, 3, 4, 0, 2), .down = AXIS(11, 3, 4, 0, 0), .channels = 32},
    {"pads-2", MAX | COUNTED, .across = AXIS(7, 5, 1, 2, 2)},
    {"pads-4", BOTH, .across = AXIS(10, 9, 1, 4, 4)},
    {"pads-over-half", MAX | COUNTED, .across = AXIS(7, 3, 2, 2, 2)},
    {"end-pads", ALL, .across = END_PADDED},
    {"begin-pads", BOTH, .across = AXIS(8, 3, 2, 1, 0)},
    {"uneven-rows", ALL, .across = PADDED, .down = AXIS(8, 3, 2, 1, 2)},
    {"padded-rows", BOTH, .across = AXIS(9, 3, 2, 0, 0), .down = PADDED},
    {"padded-columns", BOTH, .across = PADDED, .down = AXIS(9, 3, 2, 0, 0)},
    {"same-upper", BOTH, .across = AXIS(8, 3, 2, 0, 0), .auto_pad = PF_PAD_SAME_UPPER},
    {"same-lower", BOTH, .across = AXIS(7, 4, 2, 0, 0), .auto_pad = PF_PAD_SAME_LOWER},
    {"same-1d", BOTH | LINE, .across = AXIS(7, 3, 1, 0, 0), .auto_pad = PF_PAD_SAME_UPPER},
    {"same-dilated", MAX, .across = DILATED(8, 2, 2, 0, 3), .auto_pad = PF_PAD_SAME_UPPER},
    {"same-dilated", AVERAGE, .across = DILATED(8, 2, 2, 0, 3), .auto_pad = PF_PAD_SAME_UPPER, .opset = 19},
    {"valid-ceil", BOTH | CEIL, .across = OVERHANG, .auto_pad = PF_PAD_VALID},

    {"ceil-idle", BOTH | CEIL, .across = PLAIN},
    {"ceil", ALL | CEIL, .across = OVERHANG},
    {"ceil-channels", COUNTED | CEIL, .across = AXIS(8, 3, 2, 1, 1), .channels = 16, .opset = 19},
    {"ceil-padded", ALL | CEIL, .across = PADDED_OVERHANG},
    {"ceil-padded-rows", COUNTED | CEIL, .across = AXIS(8, 3, 2, 0, 0), .down = PADDED_OVERHANG},
    {"ceil-dropped", ALL | CEIL, .across = DROPPED},
    {"ceil-dropped-unpadded", BOTH | CEIL, .across = AXIS(6, 1, 2, 0, 0)},
    {"ceil-small-input", ALL | CEIL, .across = AXIS(2, 3, 2, 0, 0), .down = AXIS(7, 3, 2, 0, 0)},
    {"short-input", BOTH, .across = AXIS(3, 5, 2, 1, 3), .down = AXIS(7, 5, 2, 0, 0)},

    {"dilated", MAX, .across = DILATED(9, 2, 1, 0, 2)},
    {"dilated-strided", MAX, .across = DILATED(11, 3, 2, 0, 3)},
    {"dilated-large-pads", MAX, .across = DILATED(9, 2, 2, 2, 3)},
    {"dilated-ceil", MAX | CEIL, .across = DILATED(10, 2, 2, 1, 2)},
    {"dilated", AVERAGE, .across = DILATED(9, 2, 1, 0, 2), .opset = 19},

    {"1d", BOTH | LINE, .across = PLAIN},
    {"1d-padded", ALL | LINE, .across = PADDED},
    {"1d-end-pads", ALL | LINE, .across = END_PADDED},
    {"1d-ceil", MAX | COUNTED | LINE | CEIL, .across = PADDED_OVERHANG},
    {"3d", BOTH | CUBE, .across = AXIS(6, 2, 2, 0, 0)},
    {"3d-padded", ALL | CUBE, .across = AXIS(5, 3, 2, 1, 1)},
    {"3d-end-pads", ALL | CUBE, .across = AXIS(6, 3, 2, 0, 1)},
    {"3d-unlike-axes", BOTH | CUBE, .across = AXIS(6, 2, 1, 0, 0), .down = AXIS(5, 3, 2, 1, 1)},
    {"3d-dilated", MAX | CUBE, .across = DILATED(5, 2, 1, 0, 2)},
    {"3d-ceil", MAX | COUNTED | CUBE | CEIL, .across = AXIS(6, 3, 2, 1, 1)},
    {"dynamic", BOTH | DYNAMIC, .across = PLAIN},
    {"dynamic-padded", ALL | DYNAMIC, .across = PADDED},
    {"dynamic-end-pads", BOTH | DYNAMIC, .across = END_PADDED},
    {"dynamic-ceil", BOTH | DYNAMIC | CEIL, .across = OVERHANG},
    {"batch", BOTH | BATCH, .across = PLAIN},
    {"dynamic-batch", BOTH | ANY_BATCH, .across = PLAIN},
    {"other-producer", AVERAGE | COUNTED | FOREIGN, .across = PADDED},

    {"indices", MAX, .across = PLAIN, .indices = PF_INDICES_ROW_MAJOR},
    {"indices-batch", MAX | BATCH, .across = PADDED, .channels = 1, .indices = PF_INDICES_ROW_MAJOR},
    {"indices-1d", MAX | LINE, .across = PLAIN, .indices = PF_INDICES_ROW_MAJOR},
    {"indices-3d", MAX | CUBE, .across = AXIS(4, 2, 2, 0, 0), .indices = PF_INDICES_ROW_MAJOR},
    {"indices-by-column", MAX, .across = PLAIN, .indices = PF_INDICES_COLUMN_MAJOR},

    {"after-zeros", ALL, .across = AXIS(7, 3, 2, 0, 0), .fill = PF_FILL_ZERO, .front = 1},
    {"after-many-zeros", MAX | COUNTED, .across = PLAIN, .fill = PF_FILL_ZERO, .front = 2},
    {"after-negative-zeros", ALL, .across = AXIS(7, 3, 2, 0, 0), .fill = PF_FILL_NEGATIVE_ZERO, .front = 1},
    {"after-infinity", MAX, .across = AXIS(7, 3, 2, 0, 0), .fill = PF_FILL_LOWEST, .front = 1},
    {"after-constant", BOTH, .across = AXIS(7, 3, 2, 0, 0), .fill = PF_FILL_OTHER, .front = 1},

    /* Runtimes have other kernels for the versions of these operators. */
    {"opset-13", AVERAGE, .across = PLAIN, .opset = 13},
    {"opset-18", AVERAGE, .across = PLAIN, .opset = 18},
    {"opset-19", AVERAGE, .across = PLAIN, .opset = 19},
    {"opset-19-ceil", COUNTED | CEIL, .across = PADDED_OVERHANG, .opset = 19},
    {"opset-19-dropped", BOTH | CEIL, .across = DROPPED, .opset = 19},
    {"opset-20-end-pads", ALL, .across = END_PADDED, .opset = 20},
    {"opset-22", AVERAGE, .across = PLAIN, .opset = 22},
    {"opset-22-dropped", MAX | COUNTED | CEIL, .across = DROPPED, .opset = 22},
};

static const row forms[] = {
    {"static", COUNTED | CEIL, .across = PADDED_OVERHANG, .form = "counted"},
    {"computed", COUNTED | CEIL | COMPUTED, .across = OVERHANG, .form = "counted"},
    {"dynamic", AVERAGE | COUNTED | CEIL | DYNAMIC, .across = PADDED_OVERHANG, .form = "counted"},
    {"3d", COUNTED | CEIL | DYNAMIC | CUBE, .across = AXIS(6, 3, 2, 1, 1), .form = "counted"},
    {"static", AVERAGE | CEIL, .across = OVERHANG, .form = "edge"},
    {"dynamic", AVERAGE | CEIL | DYNAMIC, .across = OVERHANG, .form = "edge"},
    {"static", BOTH | CEIL, .across = PADDED_OVERHANG, .form = "pad"},
    {"apart", BOTH | CEIL | APART, .across = PADDED_OVERHANG, .form = "pad"},
    {"dynamic", ALL | CEIL | DYNAMIC, .across = PADDED_OVERHANG, .form = "pad"},
    {"1d", BOTH | CEIL | LINE, .across = PADDED_OVERHANG, .form = "pad"},
    {"3d", BOTH | CEIL | CUBE, .across = AXIS(6, 3, 2, 1, 1), .form = "pad"},
    {"opset-19", BOTH | CEIL, .across = PADDED_OVERHANG, .form = "pad", .opset = 19},
    {"indices", MAX | CEIL, .across = OVERHANG, .form = "pad-end", .indices = PF_INDICES_ROW_MAJOR},
    {"dynamic", MAX | DYNAMIC, .across = PLAIN, .form = "renumbered", .indices = PF_INDICES_COLUMN_MAJOR},
    {"static", MAX | CEIL, .across = DILATED(8, 2, 2, 1, 2), .form = "shifted"},
    {"dynamic", MAX | CEIL | DYNAMIC, .across = DILATED(8, 2, 2, 1, 2), .form = "shifted"},
    {"static", MAX | CEIL | CONVERTIBLE, .across = DILATED(8, 2, 2, 1, 2), .form = "extended"},
    {"static", MAX | CEIL | CONVERTIBLE, .across = DILATED(8, 2, 2, 1, 2), .form = "extended-shifted"},
    {"static", MAX | CEIL, .across = DILATED(8, 2, 2, 1, 2), .form = "finite-shifted"},
    {"static", MAX | CEIL | LINE, .across = OVERHANG, .form = "plane"},
    {"dynamic", COUNTED | CEIL | LINE | DYNAMIC, .across = PADDED_OVERHANG, .form = "plane"},
    {"static", COUNTED | CEIL, .across = PADDED_OVERHANG, .form = "reweighed"},
    {"static", MAX | CEIL, .across = AXIS(8, 3, 2, 0, 0), .form = "cropped"},
    {"static", MAX | CEIL, .across = PADDED_OVERHANG, .form = "replicated"},
    {"static", MAX | CEIL, .across = PADDED_OVERHANG, .form = "finite"},
    {"static", BOTH | CEIL, .across = PADDED_OVERHANG, .form = "framed"},
    {"dynamic", BOTH | CEIL | DYNAMIC, .across = PADDED_OVERHANG, .form = "framed"},
    {"static", BOTH | CEIL, .across = OVERHANG, .form = "taps"},
    {"dynamic", COUNTED | CEIL | DYNAMIC, .across = PADDED_OVERHANG, .form = "masked"},
    {"static", BOTH | CEIL, .across = PADDED_OVERHANG, .form = "subsampled"},
    {"dynamic", BOTH | CEIL | DYNAMIC, .across = PADDED_OVERHANG, .form = "sliced"},
    {"3d", MAX | CUBE, .across = AXIS(5, 2, 2, 0, 0), .form = "sliced"},
    {"1d", AVERAGE | CEIL | LINE, .across = OVERHANG, .form = "sliced-framed"},
    {"static", BOTH | CEIL, .across = PADDED_OVERHANG, .form = "gathered"},
    {"static", BOTH, .across = ADAPTIVE(6, 1), .form = "global"},
    {"static", BOTH, .across = ADAPTIVE(8, 3), .form = "tiled"},
    {"dynamic", BOTH | DYNAMIC, .across = ADAPTIVE(7, 3), .form = "reduced"},
    {"static", MAX, .across = ADAPTIVE(8, 3), .form = "ranked", .opset = 18},
    {"indices", MAX, .across = ADAPTIVE(8, 3), .form = "reduced", .indices = PF_INDICES_PER_PLANE},
    {"static", AVERAGE, .across = ADAPTIVE(8, 3), .form = "joined"},
};
/* clang-format on */

const char *pf_pool_kind_name(const pf_intent *pool)
{
    if (pool->kind != PF_AVERAGE)
        return pool->kind == PF_MAX ? "max" : "norm";
    return pool->count_include_pad ? "counted-average" : "average";
}

static void set_axes(const row *from, pf_recipe *recipe)
{
    size_t rank = from->traits & LINE ? 1 : from->traits & CUBE ? 3 : 2;
    recipe->pool.rank = rank;
    recipe->rank = rank + 2;
    recipe->dims[0] = from->traits & (BATCH | ANY_BATCH) ? 2 : 1;
    recipe->dims[1] = from->channels > 0 ? from->channels : 2;
    for (size_t i = 0; i < rank; i++) {
        const extent *own = i + 1 < rank && from->down.size > 0 ? &from->down : &from->across;
        recipe->dims[i + 2] = own->size;
        recipe->pool.axes[i] =
            (pf_axis){own->kernel, own->stride, own->dilation, own->begin, own->end, own->adaptive};
        recipe->front.margins.begin[i] = recipe->front.margins.end[i] = from->front;
    }
}

static pf_recipe recipe_of(const row *from, unsigned kind, pf_arena *arena)
{
    pf_recipe recipe = {
        .opset = from->opset,
        .any_size = from->traits & DYNAMIC,
        .any_batch = from->traits & ANY_BATCH,
        .foreign = from->traits & FOREIGN,
        .pool = {.kind = kind == MAX    ? PF_MAX
                         : kind == NORM ? PF_LP
                                        : PF_AVERAGE,
                 .auto_pad = from->auto_pad,
                 .indices = from->indices,
                 .ceil_mode = from->traits & CEIL,
                 .count_include_pad = kind == COUNTED,
                 .p = kind == NORM ? 2 : 0},
        .front.fill = from->fill,
        .form = from->form ? pf_form_named(from->form) : NULL,
        .variant = {from->traits & APART, from->traits & COMPUTED,
                    .convertible = from->traits & CONVERTIBLE},
    };
    set_axes(from, &recipe);
    const char *pool = pf_pool_kind_name(&recipe.pool);
    recipe.name = from->form ? pf_format(arena, "form-%s-of-%s-%s", from->form, pool, from->name)
                             : pf_format(arena, "%s-%s", pool, from->name);
    return recipe;
}

static void add_rows(pf_recipes *recipes, const row *rows, size_t count, pf_arena *arena)
{
    for (size_t i = 0; i < count; i++)
        for (unsigned kind = MAX; kind <= NORM; kind <<= 1)
            if (rows[i].traits & kind)
                PF_PUSH(arena, recipes, recipe_of(&rows[i], kind, arena));
}

/* Each raises one of the two numbers, so that the limit of one does not hide that of the other. */
static void add_versions(pf_recipes *recipes, pf_arena *arena)
{
    const pf_recipe plain = recipe_of(&windows[0], MAX, arena);
    int64_t usual_ir_version = pf_opset_ir_version(PF_KIT_OPSET);
    for (int64_t opset = PF_KIT_OLDEST_OPSET; opset <= NEWEST_OPSET; opset++) {
        pf_recipe recipe = plain;
        recipe.name = pf_format(arena, "opset-%" PRId64, opset);
        recipe.opset = opset;
        recipe.ir_version = opset > PF_KIT_OPSET ? usual_ir_version : 0;
        if (opset != PF_KIT_OPSET)
            PF_PUSH(arena, recipes, recipe);
    }
    for (int64_t version = usual_ir_version + 1; version <= NEWEST_IR_VERSION; version++) {
        pf_recipe recipe = plain;
        recipe.name = pf_format(arena, "ir-version-%" PRId64, version);
        recipe.ir_version = version;
        PF_PUSH(arena, recipes, recipe);
    }
}

void pf_add_pool_recipes(pf_recipes *recipes, pf_arena *arena)
{
    add_versions(recipes, arena);
    add_rows(recipes, windows, PF_COUNT(windows), arena);
    add_rows(recipes, forms, PF_COUNT(forms), arena);
}
