/* The box proposals of RT-DETR and Deformable DETR: the logits of the cells' centres, as fractions
 * of the sides, and of a constant extent. Near the edge they hold one large value instead, and a
 * second table says which places those are. */
#include <math.h>

#include "table/ruler.h"

/* Every known implementation leaves out this much of each side. */
static const float MARGIN = 0.01F, FAR_MARGIN = 0.99F;
static const double LOGIT_ERROR = 1e-4;
static const pf_ruler centres = {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_HALF};

/* A level's fit. It starts with a formula, which has no channels in the table of valid places. */
typedef struct proposals {
    pf_formula formula;
    double inside, outside;
} proposals;

typedef struct place {
    size_t channel;
    bool valid;
    double centres[PF_MAX_RANK];
} place;

static bool is_valid(float centre)
{
    return centre > MARGIN && centre < FAR_MARGIN;
}

static place place_of(const pf_level *level, size_t cell)
{
    place found = {.valid = true};
    size_t channels = 1;
    for (size_t i = level->rank; i-- > 0;) {
        size_t size = (size_t)level->cells->dims[i], index = cell % size;
        cell /= size;
        if (level->indices[i].varies) {
            float centre = ((float)index + 0.5F) / (float)size;
            found.centres[i] = centre;
            found.valid = found.valid && is_valid(centre);
        } else {
            found.channel += index * channels;
            channels *= size;
        }
    }
    return found;
}

/* Takes `value` for `*known` unless that has one, which it must then equal. */
static bool agrees(double *known, double value)
{
    *known = isnan(*known) ? value : *known;
    return *known == value;
}

/* Whether a channel follows an index, or for SIZE_MAX is constant, on the valid places. */
static bool fit_channel(const pf_level *level, size_t number, size_t index, pf_channel *channel)
{
    double constant = NAN, tolerance = LOGIT_ERROR + 2 * level->cells->precision;
    for (size_t cell = 0; cell < level->cells->count; cell++) {
        place at = place_of(level, cell);
        double fraction = 1 / (1 + exp(-level->cells->cells[cell]));
        if (at.valid && at.channel == number &&
            !(index == SIZE_MAX ? agrees(&constant, fraction)
                                : fabs(fraction - at.centres[index]) <= tolerance))
            return false;
    }
    *channel = (pf_channel){index, index == SIZE_MAX ? constant : 0, index != SIZE_MAX, NULL};
    return true;
}

static bool fit_logits(const pf_level *level, pf_formula *formula, pf_arena *arena)
{
    enum {
        MAX_CHANNELS = 4
    };
    formula->count = place_of(level, level->cells->count - 1).channel + 1;
    formula->channels = PF_NEW_ARRAY(arena, pf_channel, MAX_CHANNELS);
    size_t rising = 0;
    for (size_t i = 0; i < formula->count && formula->count <= MAX_CHANNELS; i++) {
        bool fits = false;
        for (size_t index = 0; !fits && index < level->rank; index++)
            fits = level->indices[index].varies && level->indices[index].traced > 1 &&
                   fit_channel(level, i, index, &formula->channels[i]);
        rising += fits;
        if (!fits && !fit_channel(level, i, SIZE_MAX, &formula->channels[i]))
            return false;
    }
    return rising == 2;
}

/* False unless all places at the edge have one value. `*uniform` says whether the others do. */
static bool read_values(const pf_table *table, proposals *found, bool *uniform)
{
    for (const pf_level *level = table->levels; level < table->levels + table->level_count;
         level++) {
        for (size_t cell = 0; cell < level->cells->count; cell++) {
            double value = level->cells->cells[cell];
            if (place_of(level, cell).valid)
                *uniform = agrees(&found->inside, value) && *uniform;
            else if (!agrees(&found->outside, value))
                return false;
        }
    }
    return true;
}

static pf_made *make_valid(pf_maker *maker, const pf_level *level)
{
    pf_made *valid = pf_make_real(maker, 1);
    for (size_t i = 0; i < level->rank; i++) {
        if (!level->indices[i].counts_places)
            continue;
        pf_made *at = pf_make_positions(maker, centres, level, i);
        for (int far = 0; far < 2; far++) {
            pf_made *within = pf_make_binary(maker, far ? "Less" : "Greater", at,
                                             pf_make_real(maker, far ? FAR_MARGIN : MARGIN));
            valid = pf_make_binary(maker, "Mul", pf_make_cast(maker, within, PF_FLOAT), valid);
        }
    }
    return pf_make_cast(maker, valid, PF_BOOL);
}

static pf_made *make_level(pf_maker *maker, const pf_table *table, const pf_level *level)
{
    const proposals *fit = level->fit;
    pf_made *inside = pf_make_real(maker, fit->inside);
    if (fit->formula.count > 0) {
        pf_made *fraction = pf_make_formula(maker, table, level);
        pf_made *rest = pf_make_binary(maker, "Sub", pf_make_real(maker, 1), fraction);
        inside = pf_make_unary(maker, "Log", pf_make_binary(maker, "Div", fraction, rest));
    }
    return isnan(fit->outside) ? inside
                               : pf_make_choice(maker, make_valid(maker, level), inside,
                                                pf_make_real(maker, fit->outside));
}

/* A file that was traced with no place in the margin does not say what those get. */
static void mind_unseen_margin(pf_table *table)
{
    table->doubt = "it holds only at sizes where no level is more than 50 cells long";
    for (const pf_level *level = table->levels; level < table->levels + table->level_count; level++)
        for (const pf_index *index = level->indices; index < level->indices + level->rank; index++)
            if (index->varies && !index->size.term && !is_valid(0.5F / (float)index->size.offset))
                table->obstacle = "it would have invalid places at its edge, and shows none";
}

bool pf_fit_proposals(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    (void)algebra;
    proposals shared = {.formula.ruler = centres, .inside = NAN, .outside = NAN};
    bool uniform = true;
    if (!read_values(table, &shared, &uniform) || (uniform && isnan(shared.outside)))
        return false;
    for (pf_level *level = table->levels; level < table->levels + table->level_count; level++) {
        proposals *fit = pf_copy(arena, &shared, 1, sizeof shared);
        if (!uniform && !fit_logits(level, &fit->formula, arena))
            return false;
        level->fit = fit;
    }
    table->kind = uniform ? "the valid places of box proposals" : "the logits of box proposals";
    table->doubt = "the margin in which they are invalid is taken for a hundredth of each side";
    table->make_level = make_level;
    if (isnan(shared.outside))
        mind_unseen_margin(table);
    return true;
}
