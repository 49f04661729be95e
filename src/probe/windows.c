#include "probe/windows.h"

#include <math.h>

#include "probe/recipe.h"

/* One window of one plane, with what the Pad in front adds to it. */
typedef struct box {
    pf_window axes[PF_MAX_AXES];
    int64_t cells, filled, divisor;
} box;

static box box_at(const pf_line *lines, size_t rank, int64_t position)
{
    box found = {.cells = 1, .divisor = 1};
    int64_t all = 1;
    for (size_t i = rank; i-- > 0; position /= lines[i].windows) {
        const pf_line_window window = pf_line_window_at(&lines[i], position % lines[i].windows);
        found.axes[i] = window.data;
        found.cells *= window.data.cells;
        found.divisor *= window.data.divisor;
        all *= window.data.cells + window.filled;
    }
    found.filled = all - found.cells;
    return found;
}

/* Where one of the box's cells lies in its plane. */
static int64_t place_of(const box *window, const pf_array *input, int64_t cell, bool by_column)
{
    int64_t row_major = 0, column_major = 0, step = 1;
    for (size_t i = input->rank - 2; i-- > 0 && window->axes[i].cells > 0;) {
        int64_t at = window->axes[i].first + cell % window->axes[i].cells * window->axes[i].step;
        cell /= window->axes[i].cells;
        row_major += at * step;
        column_major = column_major * input->dims[i + 2] + at;
        step *= input->dims[i + 2];
    }
    return by_column ? column_major : row_major;
}

/* `*best` gets the cell of the box that is largest. */
static double pool_box(const pf_view *view, const box *window, const pf_array *input,
                       const double *plane, int64_t *best)
{
    double fill = pf_front_value(view->front.fill), squares = 0;
    double largest = window->filled > 0 ? fill : -INFINITY;
    double sum = window->filled > 0 ? fill * (double)window->filled : 0;
    for (int64_t cell = 0; cell < window->cells; cell++) {
        double value = plane[place_of(window, input, cell, false)];
        *best = value > largest ? cell : *best;
        largest = fmax(largest, value);
        sum += value;
        squares += value * value;
    }
    if (window->cells + window->filled == 0)
        return NAN;
    if (view->pool.kind == PF_AVERAGE)
        return window->divisor > 0 ? sum / (double)window->divisor : NAN;
    return view->pool.kind == PF_MAX ? largest : sqrt(squares);
}

pf_pooled pf_run_windows(const pf_view *view, const pf_array *input, pf_arena *arena)
{
    size_t rank = view->pool.rank;
    pf_line lines[PF_MAX_AXES];
    int64_t dims[PF_KIT_MAX_RANK] = {input->dims[0], input->dims[1]};
    for (size_t i = 0; i < rank; i++) {
        lines[i] = pf_view_line(view, i, input->dims[i + 2]);
        dims[i + 2] = lines[i].windows;
    }
    pf_array *values = pf_array_new(arena, PF_FLOAT, rank + 2, dims);
    pf_array *indices = pf_array_new(arena, PF_INT64, rank + 2, dims);
    size_t from = pf_array_span(input, 2, rank + 2), to = pf_array_span(values, 2, rank + 2);
    pf_indices order = view->pool.indices;
    for (size_t position = 0; position < to; position++) {
        const box window = box_at(lines, rank, (int64_t)position);
        for (size_t plane = 0; plane < values->count / to; plane++) {
            int64_t best = 0;
            values->cells[plane * to + position] =
                pool_box(view, &window, input, input->cells + plane * from, &best);
            if (order != PF_INDICES_NONE)
                indices->cells[plane * to + position] =
                    (double)place_of(&window, input, best, order == PF_INDICES_COLUMN_MAJOR) +
                    (double)(order == PF_INDICES_PER_PLANE ? 0 : plane * from);
        }
    }
    return (pf_pooled){values, indices};
}
