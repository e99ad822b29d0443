/*
 * groups.h
 *	  Aggregates by groups: what is asked for, and what one row adds, for host and device.
 *
 * Whoever finds the rows supplies their numbered inputs, each an ordinal or NULL. A set groups the
 * rows by some inputs, its keys, and takes some measures of each group. What it has of one group is
 * a cell, which is 64-bit words:
 *
 *	head		the set's number << 32, and a bit for each key that is NULL
 *	keys		0 for one that is NULL
 *	totals		the number of rows, and then each measure
 *
 * A total starts as 0 and takes in rows, or the total of other rows, in any order. So threads,
 * segments and devices each make cells of their own, which are merged afterwards.
 */
#ifndef GX_COLUMNS_GROUPS_H
#define GX_COLUMNS_GROUPS_H

#include "core/bits.h"
#include "core/columns/interval.h"

GX_BEGIN_C

#define GX_GROUP_MAX_INPUTS 24
#define GX_GROUP_MAX_SETS 64
#define GX_GROUP_MAX_KEYS 8
#define GX_GROUP_MAX_MEASURES 31
#define GX_GROUP_MAX_WORDS (2 + GX_GROUP_MAX_KEYS + GX_GROUP_MAX_MEASURES)

#define GX_NO_INPUT 0xFF

/* A measure takes the rows in which its input is not NULL and its filter is true. */
typedef enum GxMeasureKind
{
	GX_MEASURE_SKIPPED,	 /* the number of other rows, which is mostly 0 and then costs no write */
	GX_MEASURE_SUM,		 /* modulo 2^64 */
	GX_MEASURE_SUM_HIGH, /* of the upper halves; see gx_measure_wide_sum */
	GX_MEASURE_SUM_FLOAT4,
	GX_MEASURE_SUM_FLOAT8, /* both as the bits of a double */
	GX_MEASURE_MIN,
	GX_MEASURE_MAX, /* for both, see gx_measure_extreme */
	GX_MEASURE_KINDS
} GxMeasureKind;

typedef struct GxMeasure
{
	uint8_t kind;
	uint8_t input;	/* or GX_NO_INPUT, which is never NULL */
	uint8_t filter; /* a boolean input, or GX_NO_INPUT, which is true */
	uint8_t signs;	/* of a sum of floats: the result shows the sign of a zero */
} GxMeasure;

typedef struct GxGroupSet
{
	uint16_t nkeys;
	uint16_t nmeasures;
	uint8_t keys[GX_GROUP_MAX_KEYS];
	GxMeasure measures[GX_GROUP_MAX_MEASURES];
} GxGroupSet;

/* An input of one row. */
typedef struct GxGroupValue
{
	int64_t ordinal;
	bool null;
} GxGroupValue;

GX_INLINE uint32_t
gx_group_totals(const GxGroupSet *set)
{
	return 1u + set->nmeasures;
}

GX_INLINE uint32_t
gx_cell_words(const GxGroupSet *set)
{
	return 1u + set->nkeys + gx_group_totals(set);
}

GX_INLINE uint32_t
gx_cell_set(const uint64_t *cell)
{
	return (uint32_t) (cell[0] >> 32);
}

GX_INLINE GxGroupValue
gx_cell_key(const uint64_t *cell, uint32_t key)
{
	GxGroupValue value = {(int64_t) cell[1 + key], (cell[0] >> key & 1) != 0};

	return value;
}

/* The head must have the set's number, and no bit for this key yet. */
GX_INLINE void
gx_cell_set_key(uint64_t *cell, uint32_t key, GxGroupValue value)
{
	cell[0] |= (uint64_t) value.null << key;
	cell[1 + key] = value.null ? 0 : (uint64_t) value.ordinal;
}

GX_INLINE uint64_t
gx_cell_hash(const uint64_t *cell, uint32_t nkeys)
{
	uint64_t hash = cell[0];

	for (uint32_t i = 1; i <= nkeys; i++)
		hash = gx_mix(hash ^ cell[i]);
	return hash;
}

/* The kind of a cell's total. Rows add up as a sum does. */
GX_INLINE uint32_t
gx_total_kind(const GxGroupSet *set, uint32_t total)
{
	return total == 0 ? (uint32_t) GX_MEASURE_SUM : set->measures[total - 1].kind;
}

GX_INLINE bool
gx_measure_is_float(uint32_t kind)
{
	return kind == GX_MEASURE_SUM_FLOAT4 || kind == GX_MEASURE_SUM_FLOAT8;
}

GX_INLINE bool
gx_measure_is_extreme(uint32_t kind)
{
	return kind == GX_MEASURE_MIN || kind == GX_MEASURE_MAX;
}

/*
 * Turns an ordinal into the total of a minimum or maximum, or back. Of two totals, the greater as
 * an unsigned number is the better.
 */
GX_INLINE uint64_t
gx_measure_extreme(uint32_t kind, uint64_t word)
{
	return word ^ (kind == GX_MEASURE_MIN ? (uint64_t) INT64_MAX : (uint64_t) 1 << 63);
}

GX_INLINE double
gx_measure_float(uint64_t total)
{
	double number;

	memcpy(&number, &total, sizeof(number));
	return number;
}

GX_INLINE uint64_t
gx_float_total(double number)
{
	uint64_t total;

	memcpy(&total, &number, sizeof(total));
	return total;
}

/* The total of a single row, which the measure takes or not. */
GX_INLINE uint64_t
gx_measure_row(uint32_t kind, int64_t ordinal, bool taken)
{
	if (!taken || kind == GX_MEASURE_SKIPPED)
		return !taken && kind == GX_MEASURE_SKIPPED;
	if (gx_measure_is_float(kind))
		return gx_float_total(kind == GX_MEASURE_SUM_FLOAT4 ? gx_float4_of(ordinal)
															: gx_float8_of(ordinal));
	if (gx_measure_is_extreme(kind))
		return gx_measure_extreme(kind, (uint64_t) ordinal);
	return (uint64_t) (kind == GX_MEASURE_SUM_HIGH ? ordinal >> 32 : ordinal);
}

/* The total of the rows of two totals. */
GX_INLINE uint64_t
gx_measure_fold(uint32_t kind, uint64_t total, uint64_t other)
{
	if (gx_measure_is_float(kind))
		return gx_float_total(gx_measure_float(total) + gx_measure_float(other));
	return gx_measure_is_extreme(kind) ? GX_MAX(total, other) : total + other;
}

/* The sums below are exact for fewer rows than this. */
#define GX_GROUP_MAX_ROWS ((uint64_t) 1 << 32)

/* The true sum of 64-bit inputs is high * 2^32 plus this, which is the sum of the lower halves. */
GX_INLINE uint64_t
gx_measure_wide_sum(uint64_t sum, uint64_t high)
{
	return sum - (high << 32);
}

/*
 * How the groups of a set are found among some rows. If the keys have few values, each combination
 * has a slot of a direct table, which holds just its totals. The slot's number has a digit for each
 * key, with NULL as the highest, so slots ascend as groups do. Other keys are hashed.
 */
typedef struct GxGroupLayout
{
	GxGroupSet set;
	uint32_t number;   /* of the set */
	uint32_t nslots;   /* 0 if the keys are hashed */
	uint32_t nullable; /* a bit for each key */
	uint32_t radices[GX_GROUP_MAX_KEYS];
	int64_t lows[GX_GROUP_MAX_KEYS];
} GxGroupLayout;

/* Only a damaged value lies outside its range, and that stays within the table. */
GX_INLINE uint32_t
gx_group_digit(int64_t low, uint32_t radix, GxGroupValue value)
{
	uint64_t digit = value.null ? UINT64_MAX : (uint64_t) value.ordinal - (uint64_t) low;

	return (uint32_t) GX_MIN(digit, radix - 1);
}

/* Whether a set is within the limits, and names no input beyond so many. */
extern bool gx_group_set_is_valid(const GxGroupSet *set, uint32_t ninputs);

/*
 * Whether a cell has a sum that is 0 and shows its sign. Ordinals have one zero, so only the rows
 * can tell whether all of them add -0.
 */
extern bool gx_cell_lacks_sign(const GxGroupSet *set, const uint64_t *cell);

/* The most groups that a set can have, given what is known of each input. */
extern double gx_group_bound(const GxGroupSet *set, const GxInterval *ranges);

/* Lays out one of some sets, with a direct table if that needs no more than so many slots. */
extern GxGroupLayout gx_group_layout(const GxGroupSet *sets, uint32_t number,
									 const GxInterval *ranges, uint64_t most_slots);

/* Writes a cell for each slot of a direct table that has rows, and returns where they end. */
extern uint64_t *gx_group_cells(const GxGroupLayout *layout, const uint64_t *slots,
								uint64_t *cells);

/* How many cells that would be. */
extern uint32_t gx_group_used_slots(const GxGroupLayout *layout, const uint64_t *slots);

GX_END_C

#endif
