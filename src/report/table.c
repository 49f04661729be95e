#include "report/table.h"

#include "report/escape.h"

static const char *escaped(const char *string, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    pf_text_add_escaped(&text, string);
    return pf_text_string(&text);
}

/* A release that was right before shares the cell of those that were fixed. */
static pf_model_verdict shown_verdict(const pf_runtime_verdicts *runtime, size_t index)
{
    pf_model_verdict own = runtime->releases.items[index].verdict;
    for (size_t i = 0; own == PF_VERDICT_RIGHT && i < runtime->releases.count; i++)
        if (runtime->releases.items[i].verdict == PF_VERDICT_FIXED)
            return PF_VERDICT_FIXED;
    return own;
}

/* One word if the releases agree. Else those that do not fail, as in "right 4.7-4.8, 5.0+". */
static const char *cell_text(const pf_runtime_verdicts *runtime, pf_arena *arena)
{
    const pf_target_verdict *releases = runtime->releases.items;
    size_t count = runtime->releases.count;
    pf_text text = {.arena = arena};
    pf_model_verdict told = PF_VERDICT_FAILS;
    for (size_t first = 0, end; first < count; first = end) {
        pf_model_verdict verdict = shown_verdict(runtime, first);
        for (end = first + 1; end < count && shown_verdict(runtime, end) == verdict;)
            end++;
        if (end - first == count)
            return pf_verdict_name(verdict);
        if (verdict == PF_VERDICT_FAILS)
            continue;
        const pf_versions versions = {releases[first].versions.first,
                                      releases[end - 1].versions.last};
        pf_text_add(&text, text.length > 0 ? ", " : "");
        if (verdict != told)
            pf_text_format(&text, "%s ", pf_verdict_name(told = verdict));
        pf_text_add(&text, pf_versions_text(versions, arena));
    }
    return pf_text_string(&text);
}

/* Two files of the user's may have one name, so a column that the row has filled is passed over. */
static size_t column_for(pf_verdict_table *table, pf_words *row, const char *label, pf_arena *arena)
{
    const char *heading = escaped(label, arena);
    size_t column = 0;
    while (column < table->headings.count && (!pf_equal(table->headings.items[column], heading) ||
                                              (column < row->count && row->items[column])))
        column++;
    if (column == table->headings.count)
        PF_PUSH(arena, &table->headings, heading);
    while (row->count <= column)
        PF_PUSH(arena, row, NULL);
    return column;
}

void pf_verdict_table_add(pf_verdict_table *table, const char *file, const pf_report *report,
                          pf_arena *arena)
{
    pf_words row = {0};
    size_t first = column_for(table, &row, "model", arena);
    row.items[first] = escaped(file, arena);
    for (size_t i = 0; report && i < report->verdicts.count; i++) {
        size_t column = column_for(table, &row, report->verdicts.items[i].label, arena);
        row.items[column] = cell_text(&report->verdicts.items[i], arena);
    }
    PF_PUSH(arena, &table->rows, row);
}

static const char *cell_at(const pf_words *row, size_t column)
{
    return column < row->count && row->items[column] ? row->items[column]
                                                     : pf_verdict_name(PF_VERDICT_UNKNOWN);
}

/* In characters. The text is valid UTF-8. */
static size_t width_of(const char *cell)
{
    size_t width = 0;
    for (; *cell; cell++)
        width += (*cell & 0xc0) != 0x80;
    return width;
}

static void add_row(const pf_words *row, const size_t *widths, size_t columns, pf_text *text)
{
    for (size_t i = 0; i < columns; i++) {
        const char *cell = cell_at(row, i);
        pf_text_add(text, cell);
        if (i + 1 < columns)
            pf_text_format(text, "%*s", (int)(widths[i] - width_of(cell) + 2), "");
    }
    pf_text_add(text, "\n");
}

void pf_verdict_table_write(const pf_verdict_table *table, pf_text *text)
{
    size_t columns = table->headings.count;
    if (columns < 2)
        return;
    size_t *widths = PF_NEW_ARRAY(text->arena, size_t, columns);
    for (size_t i = 0; i < columns; i++) {
        widths[i] = width_of(table->headings.items[i]);
        for (size_t j = 0; j < table->rows.count; j++) {
            size_t width = width_of(cell_at(&table->rows.items[j], i));
            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
    pf_text_add(text, "\n");
    add_row(&table->headings, widths, columns, text);
    for (size_t i = 0; i < table->rows.count; i++)
        add_row(&table->rows.items[i], widths, columns, text);
}
