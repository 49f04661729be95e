#include "prove/sweep.h"

#include <inttypes.h>

enum {
    MAX_LINE_CELLS = 1 << 15,    /* along one dimension, over all its sizes */
    MAX_PRODUCT_CELLS = 1 << 15, /* over all dimensions together */
    SAMPLE_SIZES = 16,           /* the smallest sizes, where no argument covers all */
    SAMPLE_REACH = 4,            /* windows on each side of an end or a border */
    LARGEST_SAMPLE_SIZE = 1 << 12,
    FEW_SIZES = 6, /* for nodes that are too costly for the usual samples */
    MAX_DIMS = PF_MAX_AXES + 2,
};

/* What is compared along one dimension. */
typedef struct plan {
    int64_t base;              /* its size while another dimension varies */
    int64_t smallest, largest; /* a run of sizes */
    int64_t extras[2];         /* larger ones */
    size_t extra_count;
    int64_t before, after; /* the windows between these borders repeat */
    bool sampled;          /* only some windows of the borders are compared */
    bool complete;         /* all that the claim needs is compared */
    double cells;
} plan;

typedef struct sweep {
    pf_comparison *comparison;
    pf_evaluator *evaluator;
    size_t rank;
    plan plans[MAX_DIMS];
    bool sparing; /* few sizes and windows, wherever the cells do not repeat */
    pf_dim_set varying;
    pf_box cell;
} sweep;

static const pf_defined_dim *defined(const sweep *run, size_t dim)
{
    return &run->comparison->definition.dims[dim];
}

static bool is_dynamic(const sweep *run, size_t dim)
{
    return run->evaluator->dynamic & 1U << dim;
}

/* A size with several windows clear of both ends, and another for each dimension. */
static int64_t typical_size(const sweep *run, size_t dim)
{
    const pf_defined_dim *axis = defined(run, dim);
    if (axis->axis.adaptive > 0)
        return 2 * axis->axis.adaptive + 1;
    pf_tracked_dim pattern = pf_defined_pattern(axis, dim);
    int64_t windows = pattern.before + pattern.after + 1;
    return pf_defined_smallest_size(axis) + windows * pattern.stride + (int64_t)dim;
}

/* Where an output's borders end along a dimension, or false if its cells do not repeat. */
static bool find_borders(const sweep *run, const pf_operation *output, size_t dim, plan *line)
{
    pf_tracked_dim pattern = pf_defined_pattern(defined(run, dim), dim);
    const pf_tracked_dim *given = &output->dims[dim];
    line->before = pf_max(line->before, pf_max(pattern.before, given->before));
    line->after = pf_max(line->after, pf_max(pattern.after, given->after));
    return pattern.follows && given->follows == pattern.follows &&
           given->stride == pattern.stride && !(output->lost & pattern.follows);
}

static void plan_samples(const sweep *run, size_t dim, int64_t declared, plan *line)
{
    const pf_axis *axis = &defined(run, dim)->axis;
    int64_t wanted = axis->adaptive > 0 ? 2 * axis->adaptive + 2 : 4 * axis->stride + 4;
    if (run->sparing) {
        line->largest = line->smallest + pf_min(wanted, FEW_SIZES) - 1;
        line->extras[0] = line->base;
        line->extra_count = line->base > line->largest;
        return;
    }
    line->largest =
        line->smallest + (defined(run, dim)->pooled ? pf_min(wanted, SAMPLE_SIZES) : 2) - 1;
    int64_t larger[] = {pf_max(line->base, line->largest) + 2 * axis->adaptive + 7, declared};
    if (declared > LARGEST_SAMPLE_SIZE || declared <= line->largest || declared == larger[0])
        larger[1] = line->base;
    for (size_t i = 0; defined(run, dim)->pooled && i < PF_COUNT(larger); i++) {
        int64_t size = i == 0 ? pf_min(larger[0], larger[1]) : pf_max(larger[0], larger[1]);
        if (size > line->largest)
            line->extras[line->extra_count++] = size;
    }
}

static void plan_dim(sweep *run, size_t dim, int64_t declared)
{
    plan *line = &run->plans[dim];
    const pf_defined_dim *axis = defined(run, dim);
    bool repeats = find_borders(run, run->comparison->values, dim, line);
    if (run->comparison->indices && !find_borders(run, run->comparison->indices, dim, line) &&
        !is_dynamic(run, dim) && axis->pooled)
        repeats = false;
    if (!repeats)
        line->before = line->after = PF_MAX_SIZE;
    int64_t kinds = line->before + line->after + 1;
    line->smallest = line->largest = line->base;
    line->cells = (double)pf_min(kinds, pf_defined_count(axis, line->base));
    if (is_dynamic(run, dim)) {
        line->smallest = pf_defined_smallest_size(axis);
        double sizes = (double)(kinds + 1) * (double)axis->axis.stride;
        line->complete = repeats && sizes * (double)(kinds + 2) / 2 <= MAX_LINE_CELLS;
        if (line->complete)
            line->largest = line->smallest + (int64_t)sizes - 1;
        else
            plan_samples(run, dim, declared, line);
        line->cells = (double)pf_min(kinds, pf_defined_count(axis, line->largest)) *
                      (double)(line->largest - line->smallest + 1);
        for (size_t i = 0; i < line->extra_count; i++)
            line->cells += (double)pf_min(kinds, pf_defined_count(axis, line->extras[i]));
    } else {
        line->complete = line->cells <= MAX_LINE_CELLS && (repeats || !run->sparing);
    }
    line->sampled = !line->complete && (run->sparing || line->cells > MAX_LINE_CELLS / 8.0);
}

/* The next window worth comparing, of `count`. */
static int64_t next_window(const sweep *run, size_t dim, int64_t index, int64_t count)
{
    const plan *line = &run->plans[dim];
    int64_t next = index + 1;
    if (!line->sampled)
        return next > line->before ? pf_max(next, count - line->after) : next;
    const int64_t marks[] = {0, line->before, count / 2, count - line->after, count};
    int64_t nearest = count, reach = run->sparing ? 1 : SAMPLE_REACH;
    for (size_t i = 0; i < PF_COUNT(marks); i++)
        if (next < marks[i] + reach)
            nearest = pf_min(nearest, pf_max(next, marks[i] - reach));
    return nearest;
}

/* The window that is compared while another dimension varies. */
static pf_range base_window(const sweep *run, size_t dim)
{
    bool place_matters = defined(run, dim)->pooled || run->comparison->indices;
    return pf_range_one(place_matters ? run->comparison->values->dims[dim].size / 2 : 0);
}

/* An empty window on one dimension hides what the others do. */
static bool base_is_empty(sweep *run)
{
    for (size_t i = 0; i < run->rank; i++)
        run->cell.along[i] = base_window(run, i);
    pf_defined_cell base =
        pf_defined_cell_at(&run->comparison->definition, run->evaluator->input, &run->cell);
    return pf_box_cells(&base.window, run->rank) == 0;
}

static bool visit_cells(sweep *run, size_t dim)
{
    if (dim == run->rank)
        return pf_compare_cell(run->comparison, &run->cell);
    int64_t count = run->comparison->values->dims[dim].size;
    if (!(run->varying & 1U << dim)) {
        run->cell.along[dim] = base_window(run, dim);
        return visit_cells(run, dim + 1);
    }
    for (int64_t i = 0; i < count; i = next_window(run, dim, i, count)) {
        run->cell.along[dim] = pf_range_one(i);
        if (!visit_cells(run, dim + 1))
            return false;
    }
    return true;
}

static bool visit_sizes(sweep *run, size_t dim)
{
    if (dim == run->rank)
        return pf_compare_shapes(run->comparison) && visit_cells(run, 0);
    const plan *line = &run->plans[dim];
    int64_t *size = &run->evaluator->input->dims[dim].size;
    if (!(run->varying & 1U << dim)) {
        *size = line->base;
        return visit_sizes(run, dim + 1);
    }
    for (*size = line->smallest; *size <= line->largest; ++*size)
        if (pf_defined_count(defined(run, dim), *size) > 0 && !visit_sizes(run, dim + 1))
            return false;
    for (size_t i = 0; i < line->extra_count; i++) {
        *size = line->extras[i];
        if (!visit_sizes(run, dim + 1))
            return false;
    }
    return true;
}

static bool visit(sweep *run, pf_dim_set varying)
{
    run->varying = varying;
    return visit_sizes(run, 0);
}

/* Where cells are no products, lines through one point do not stand for the rest. Then all their
 * combinations are compared, if those are few enough. */
static bool visit_combinations(sweep *run, bool *complete)
{
    pf_dim_set varying = 0;
    double cells = 1;
    for (size_t i = 0; i < run->rank; i++) {
        const plan *line = &run->plans[i];
        bool all_alike = line->before + line->after == 0 && defined(run, i)->axis.stride == 1;
        if (line->complete && !all_alike) {
            varying |= 1U << i;
            cells *= line->cells;
        }
    }
    *complete = cells <= MAX_PRODUCT_CELLS;
    if ((varying & (varying - 1)) == 0)
        return true;
    for (size_t i = 0; !*complete && i < run->rank; i++) {
        run->plans[i].sampled = true;
        varying &= ~(run->evaluator->dynamic & 1U << i);
    }
    return visit(run, varying);
}

static void add_sizes(pf_text *text, const plan *line)
{
    pf_text_format(text, "=%" PRId64, line->smallest);
    if (line->largest > line->smallest)
        pf_text_format(text, "..%" PRId64, line->largest);
    for (size_t i = 0; i < line->extra_count; i++)
        pf_text_format(text, ",%" PRId64, line->extras[i]);
}

/* Such as "H=33 and every W". */
static void add_axes(const sweep *run, bool proved, pf_text *text)
{
    size_t left = run->comparison->definition.intent->rank;
    for (size_t i = 0; i < run->rank; i++) {
        if (!defined(run, i)->pooled)
            continue;
        bool every = proved && is_dynamic(run, i);
        pf_text_format(text, "%s%s", every ? "every " : "", defined(run, i)->name);
        if (!every)
            add_sizes(text, &run->plans[i]);
        left--;
        pf_text_add(text, left == 0 ? "" : left == 1 ? " and " : ", ");
    }
}

static const char *claim(const sweep *run, bool combined)
{
    const pf_comparison *comparison = run->comparison;
    bool proved = combined, all_sizes = true, all_windows = combined;
    for (size_t i = 0; i < run->rank; i++) {
        proved &= run->plans[i].complete;
        all_windows &= !run->plans[i].sampled;
        all_sizes &= is_dynamic(run, i) || !defined(run, i)->pooled;
    }
    pf_text text = {.arena = run->evaluator->arena};
    pf_text_add(&text, proved ? "proved for " : "checked at ");
    if (proved && all_sizes)
        pf_text_add(&text, "all sizes");
    else
        add_axes(run, proved, &text);
    if (!all_windows)
        pf_text_add(&text, ", on a sample of the windows");

    /* The Indices of a MaxPool on the input itself follow from its windows. */
    const pf_operation *indices = comparison->indices;
    if (proved && indices &&
        !(indices->node == comparison->values->node &&
          indices->inputs[0] == run->evaluator->input)) {
        pf_text_add(&text, "; indices checked at ");
        add_axes(run, false, &text);
    }
    return pf_text_string(&text);
}

static bool start(sweep *run, const int64_t *sizes)
{
    pf_operation *input = run->evaluator->input;
    input->rank = run->rank;
    for (size_t i = 0; i < run->rank; i++) {
        run->plans[i].base = is_dynamic(run, i) ? typical_size(run, i) : sizes[i];
        input->dims[i] =
            (pf_tracked_dim){.size = run->plans[i].base, .follows = 1U << i, .stride = 1};
    }
    for (size_t i = 0; i < run->rank; i++)
        if (run->plans[i].base < 1 || pf_defined_count(defined(run, i), run->plans[i].base) < 1)
            return pf_give_up(run->evaluator, NULL, "the input is too small to pool");
    if (!pf_compare_shapes(run->comparison))
        return false;
    const Onnx__NodeProto *culprit = run->comparison->values->by_example;
    return !culprit ||
           pf_give_up(run->evaluator, culprit, "gives neither sums nor maxima of the input");
}

static const char *sweep_once(pf_comparison *comparison, const int64_t *sizes, bool sparing)
{
    sweep run = {comparison, comparison->evaluator, comparison->definition.rank,
                 .sparing = sparing};
    if (!start(&run, sizes))
        return NULL;
    /* How the cells repeat is read off at the base sizes, where no dimension is 1 by chance. */
    bool tangled = comparison->values->tangled || comparison->values->lost || base_is_empty(&run);
    for (size_t i = 0; i < run.rank; i++)
        plan_dim(&run, i, sizes[i]);
    for (size_t i = run.rank; i-- > 0;)
        if (!visit(&run, 1U << i))
            return NULL;
    bool combined = true;
    if ((tangled || run.evaluator->met_constant) && !visit_combinations(&run, &combined))
        return NULL;
    if (run.evaluator->overpadded) {
        pf_give_up(run.evaluator, run.evaluator->overpadded,
                   "has a pad as large as its window, which runtimes refuse");
        return NULL;
    }
    return claim(&run, combined);
}

const char *pf_sweep(pf_comparison *comparison, const int64_t *sizes)
{
    const char *result = sweep_once(comparison, sizes, false);
    if (result || comparison->evaluator->fuel >= 0)
        return result;
    comparison->evaluator->fuel = PF_FUEL;
    return sweep_once(comparison, sizes, true);
}
