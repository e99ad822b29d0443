/*
 * caseless.h
 *	  ILIKE as a pattern of core/inverted/verify.h.
 */
#ifndef GX_CASELESS_H
#define GX_CASELESS_H

#include "mb/pg_wchar.h"

#include "inverted/describe.h"

/* Whether the database is in UTF-8, and a collation lowers each character alone, to one. */
extern bool gx_lowers_each_character(Oid collation);

/*
 * The pattern that matches whatever lowers to a match of one in lower case, in UTF-8. Unless exact,
 * which needs such a collation, it matches more.
 */
extern GxTermBytes gx_caseless_pattern(const char *lower, Oid collation, bool exact);

/* Lowering may add such a mark, as to a dotted I, that the row's own text lacks. */
static inline bool
gx_is_combining_mark(pg_wchar character)
{
	return GetDatabaseEncoding() == PG_UTF8 && character >= 0x300 && character <= 0x36F;
}

/* Turkish and Azeri lower an I that a combining dot follows to i, and drop the dot. */
extern bool gx_drops_dots(Oid collation);

/* Whether such a dot may have followed a character of the lower case: the i, or another mark. */
extern bool gx_may_precede_dot(pg_wchar character);

#endif
