/*
 * id.c
 *	  The class of an included column that is no integer.
 *
 * It stores each datum's own bytes, so that a scan can return them from the reply as they lie.
 */
#include "postgres.h"

#include "inverted/field.h"

/* A reply may hold a million ids. */
#define MAX_ID_SIZE 1024

static GxTermBytes
flat_varlena(Datum value)
{
	struct varlena *flat = PG_DETOAST_DATUM(value);

	if (VARSIZE(flat) - VARHDRSZ > MAX_ID_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("value is too long for the included column of a gpu index"),
				errdetail("It has %d bytes, and the limit is %d.", (int) VARSIZE(flat) - VARHDRSZ,
						  MAX_ID_SIZE));
	return (GxTermBytes){flat, VARSIZE(flat)};
}

static void
encode_id(const GxColumn *column, Datum value, StringInfo record)
{
	gx_field_length(record, 0);
	if (column->typbyval)
		gx_field_bytes(record, (GxTermBytes){&value, sizeof(value)});
	else if (column->typlen > 0)
		gx_field_bytes(record, (GxTermBytes){DatumGetPointer(value), column->typlen});
	else
		gx_field_bytes(record, flat_varlena(value));
}

const GxClass gx_stored_id_class = {.kind = GX_INV_STORED, .encode = encode_id};
