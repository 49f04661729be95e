#include "report/picture.h"

#include <inttypes.h>

#include "base/checked.h"
#include "report/escape.h"
#include "target/predict.h"

enum {
    END_COLUMNS = 12, /* a longer axis is shortened to this many at each end */
    END_WINDOWS = 3,  /* and a longer list of windows to this many */
    MAX_SHOWN = 2 * END_WINDOWS + 1,
    MAX_EXAMPLE_SIZES = 32,
    LABEL_WIDTH = 14,
};

const char pf_picture_legend[] =
    "# input   o padding   + added by ceil_mode   p Pad node   . skipped   /n divisor\n";

typedef struct picture {
    const pf_intent *intent;
    size_t axis;
    const pf_query *query; /* NULL if no target is compared */
    pf_arena *arena;
    int64_t data_begin, data_margin; /* the cells of a user's Pad: in front, and in all */

    int64_t size, windows;
    pf_axis padded;
    int64_t left, right; /* the columns, as positions in the input */
} picture;

static void set_size(picture *view, int64_t size)
{
    view->size = size;
    view->padded = pf_axis_at(view->intent, view->axis, size);
    view->windows = pf_window_count(view->intent, view->axis, size);
    view->left = -view->padded.pad_begin;
    view->right = size + view->padded.pad_end;
}

static int64_t start_of(const picture *view, int64_t index)
{
    return index * view->padded.stride - view->padded.pad_begin;
}

static bool shows_divisors(const picture *view)
{
    return view->intent->kind == PF_AVERAGE && view->intent->divisor == 0;
}

static int64_t target_count(const picture *view, const pf_target *target)
{
    return pf_target_window_count(target, view->query, view->axis, view->size - view->data_margin,
                                  view->arena);
}

static pf_window target_window(const picture *view, const pf_target *target, int64_t index)
{
    pf_window window = pf_target_window_at(target, view->query, view->axis,
                                           view->size - view->data_margin, index, view->arena);
    window.first += view->data_begin;
    return window;
}

static bool is_data(const picture *view, int64_t position)
{
    return position >= view->data_begin &&
           position < view->data_begin + view->size - view->data_margin;
}

/* Whether the window has just those taps of the pool's window `index` that lie on the data. */
static bool is_in_place(const picture *view, pf_window window, int64_t index)
{
    const pf_axis *axis = &view->padded;
    int64_t start = start_of(view, index) - view->data_begin;
    int64_t from = pf_max(0, pf_ceil_div(-start, axis->dilation));
    int64_t to =
        pf_min(axis->kernel, pf_ceil_div(view->size - view->data_margin - start, axis->dilation));
    if (window.cells <= 0 || to <= from)
        return window.cells <= 0 && to <= from;
    return window.cells == to - from && (window.cells == 1 || window.step == axis->dilation) &&
           window.first == view->data_begin + start + from * axis->dilation;
}

/* The next of `count` windows to show: those at both ends. */
static int64_t next_shown(int64_t index, int64_t count)
{
    return index + 1 == END_WINDOWS && count > MAX_SHOWN ? count - END_WINDOWS : index + 1;
}

static bool window_differs(const picture *view, const pf_target *target, int64_t index)
{
    if (index >= view->windows || index >= target_count(view, target))
        return true;
    pf_window window = target_window(view, target, index);
    return !is_in_place(view, window, index) ||
           (shows_divisors(view) &&
            window.divisor != pf_window_at(view->intent, view->axis, view->size, index).divisor);
}

static bool target_differs(const picture *view, const pf_target *target)
{
    int64_t count = target_count(view, target), most = pf_max(count, view->windows);
    for (int64_t i = 0; count >= 0 && i < most; i = next_shown(i, most))
        if (window_differs(view, target, i))
            return true;
    return false;
}

static pf_targets differing(const picture *view, pf_targets targets)
{
    pf_targets found = {0};
    for (size_t i = 0; view->windows > 0 && i < targets.count; i++)
        if (target_differs(view, targets.items[i]))
            PF_PUSH(view->arena, &found, targets.items[i]);
    return found;
}

/* For a dynamic axis: a small size at which as many targets as possible go wrong. */
static int64_t example_size(picture *view, pf_targets targets)
{
    const pf_axis *axis = &view->intent->axes[view->axis];
    if (axis->adaptive > 0)
        return 2 * axis->adaptive + 1;
    int64_t smallest = view->data_margin + pf_axis_span(axis) + axis->stride, best = smallest;
    size_t most = 0;
    for (int64_t i = 0; i < pf_min(axis->stride, MAX_EXAMPLE_SIZES); i++) {
        set_size(view, smallest + i);
        size_t count = differing(view, targets).count;
        if (count > most)
            best = smallest + i;
        most = count > most ? count : most;
    }
    return best;
}

static char mark_of(const picture *view, int64_t position)
{
    if (position >= 0 && position < view->size)
        return is_data(view, position) ? '#' : 'p';
    return position < view->size + view->padded.pad_end ? 'o' : '+';
}

static bool is_shortened(const picture *view)
{
    return view->right - view->left > 2 * END_COLUMNS + 2;
}

/* One line of marks, for the positions that `taps` holds. */
static void draw_row(const picture *view, const char *label, pf_window taps, const char *remark,
                     pf_text *text)
{
    int64_t last = taps.first + (taps.cells - 1) * taps.step;
    pf_text_format(text, "    %-*s", LABEL_WIDTH, label);
    for (int64_t position = view->left; position < view->right; position++) {
        if (is_shortened(view) && position == view->left + END_COLUMNS) {
            bool hidden =
                taps.cells > 0 && last >= position && taps.first < view->right - END_COLUMNS;
            pf_text_add(text, hidden ? "... " : "    ");
            position = view->right - END_COLUMNS;
        }
        char cell[] = "  ";
        if (taps.cells > 0 && position >= taps.first && position <= last)
            cell[0] =
                (char)((position - taps.first) % taps.step == 0 ? mark_of(view, position) : '.');
        pf_text_add(text, cell);
    }
    pf_text_format(text, " %s", remark);
    while (text->bytes[text->length - 1] == ' ')
        text->length--;
    pf_text_add(text, "\n");
}

static void draw_window(const picture *view, int64_t index, pf_window window, const char *note,
                        pf_text *text)
{
    pf_text remark = {.arena = text->arena};
    if (shows_divisors(view))
        pf_text_format(&remark, "/%-3" PRId64 " ", window.divisor);
    if (is_shortened(view) && window.cells > 0)
        pf_text_format(&remark, "%" PRId64 "..%" PRId64 "  ", window.first,
                       window.first + (window.cells - 1) * window.step);
    pf_text_add(&remark, note);
    const pf_axis *axis = &view->padded;
    if (axis->adaptive == 0 && (!*note || is_in_place(view, window, index)))
        window = (pf_window){start_of(view, index), axis->dilation, axis->kernel, 0};
    window.step = pf_max(window.step, 1);
    draw_row(view, pf_format(text->arena, "window %" PRId64, index), window,
             pf_text_string(&remark), text);
}

static void add_count(int64_t windows, pf_text *text)
{
    pf_text_format(text, ": %" PRId64 " window%s\n", windows, windows == 1 ? "" : "s");
}

static void draw_pytorch(const picture *view, pf_text *text)
{
    pf_text_add(text, "  PyTorch");
    add_count(pf_max(view->windows, 0), text);
    for (int64_t i = 0; i < view->windows; i = next_shown(i, view->windows)) {
        draw_window(view, i, pf_window_at(view->intent, view->axis, view->size, i), "", text);
        if (next_shown(i, view->windows) > i + 1)
            pf_text_add(text, "    ...\n");
    }
}

/* Only the windows that differ. */
static const char *draw_target(const picture *view, const pf_target *target, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    int64_t count = target_count(view, target), most = pf_max(count, view->windows);
    add_count(count, &text);
    for (int64_t i = 0; i < most; i = next_shown(i, most)) {
        if (!window_differs(view, target, i))
            continue;
        if (i >= count) {
            draw_row(view, pf_format(arena, "window %" PRId64, i), (pf_window){0}, "missing",
                     &text);
            continue;
        }
        pf_window window = target_window(view, target, i);
        draw_window(view, i, window,
                    i >= view->windows             ? "extra"
                    : is_in_place(view, window, i) ? "other divisor"
                                                   : "other cells",
                    &text);
    }
    return pf_text_string(&text);
}

/* Targets with the same picture are named together. */
static void draw_targets(const picture *view, pf_targets targets, pf_text *text)
{
    const char **drawn = PF_NEW_ARRAY(text->arena, const char *, targets.count);
    for (size_t i = 0; i < targets.count; i++)
        drawn[i] = draw_target(view, targets.items[i], text->arena);
    for (size_t i = 0; i < targets.count; i++) {
        const char *rows = drawn[i];
        pf_targets alike = {0};
        for (size_t j = i; rows && j < targets.count; j++) {
            if (!drawn[j] || !pf_equal(rows, drawn[j]))
                continue;
            PF_PUSH(text->arena, &alike, targets.items[j]);
            drawn[j] = NULL;
        }
        if (!rows)
            continue;
        pf_text_add(text, "  ");
        pf_text_add_escaped(text, pf_name_targets(&alike, text->arena).label);
        pf_text_add(text, rows);
    }
}

void pf_draw_axis(const pf_pool *pool, size_t axis, const pf_query *query, pf_targets targets,
                  pf_text *text)
{
    picture view = {.intent = &pool->intent, .axis = axis, .query = query, .arena = text->arena};
    view.data_begin = pool->front.margins.begin[axis];
    view.data_margin = view.data_begin + pool->front.margins.end[axis];
    int64_t size = pool->operand.sizes[axis];
    set_size(&view, size == PF_DYNAMIC ? example_size(&view, targets) : size);
    targets = view.size > view.data_margin ? differing(&view, targets) : (pf_targets){0};

    int64_t most = view.windows;
    for (size_t i = 0; i < targets.count; i++)
        most = pf_max(most, target_count(&view, targets.items[i]));
    if (view.padded.adaptive == 0 && most > 0)
        view.right = pf_max(view.right, start_of(&view, most - 1) + pf_axis_span(&view.padded));

    pf_text_format(text, "  %s = %" PRId64 "%s\n", pf_axis_name(pool->intent.rank, axis), view.size,
                   size == PF_DYNAMIC ? ", as an example: the size is dynamic" : "");
    draw_row(&view, "cells", (pf_window){view.left, 1, view.right - view.left, 0}, "", text);
    draw_pytorch(&view, text);
    draw_targets(&view, targets, text);
}
