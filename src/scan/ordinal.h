/*
 * ordinal.h
 *	  Values of fixed width as ordinals (core/columns/interval.h), and back.
 */
#ifndef GX_SCAN_ORDINAL_H
#define GX_SCAN_ORDINAL_H

/* Whether a type is a boolean, an integer, a float, a date, a time or a timestamp. */
extern bool gx_is_dimension(Oid type);

/* Also OIDs and enums. An enum's ordinals tell its values apart, but are not in their order. */
extern bool gx_has_ordinals(Oid type);

extern int64 gx_value_ordinal(Oid type, Datum value);
extern Datum gx_ordinal_value(Oid type, int64 ordinal);

#endif
