/*
 * json.h
 *	  The terms of a jsonb document.
 */
#ifndef GX_JSON_H
#define GX_JSON_H

#include "inverted/describe.h"

/*
 * For "field = text", where the field is read as by ->>. It has no operator in the class, and the
 * key's operand is the field's gx_json_field.
 */
#define GX_JSON_FIELD_STRATEGY 5

extern const GxClass gx_json_class;

/*
 * What the terms for a field's values start with, as a bytea. keys are the text datums that lead to
 * the field. Returns NULL if it lies too deep to be indexed.
 */
extern bytea *gx_json_field(const List *keys);

/* The jsonb behind the rest of such a term. Returns false for a container or a long value. */
extern bool gx_json_value(GxTermBytes rest, Datum *value);

#endif
