/*
 * field.h
 *	  Helpers for operator classes: record.h's writers on a StringInfo, and the support function.
 */
#ifndef GX_FIELD_H
#define GX_FIELD_H

#include "access/htup_details.h" /* also the varlena macros, on every version */
#include "fmgr.h"

#include "inverted/describe.h"

/* Defines the support function that returns an operator class's GxClass. */
#define GX_CLASS_FUNCTION(class)                                                                   \
	PG_FUNCTION_INFO_V1(class##_support);                                                          \
	Datum class##_support(PG_FUNCTION_ARGS)                                                        \
	{                                                                                              \
		PG_RETURN_POINTER(&(class));                                                               \
	}                                                                                              \
	extern int no_such_variable

static inline int64
gx_integer(Oid type, Datum value)
{
	if (type == INT8OID)
		return DatumGetInt64(value);
	return type == INT4OID ? DatumGetInt32(value) : DatumGetInt16(value);
}

/* The bytes of a text or bytea. */
static inline GxTermBytes
gx_varlena_key(Datum value)
{
	struct varlena *flat = PG_DETOAST_DATUM_PACKED(value);

	return (GxTermBytes){VARDATA_ANY(flat), VARSIZE_ANY_EXHDR(flat)};
}

/* Where a writer of record.h may put a string of this size. */
static inline uint8 *
gx_field_room(StringInfo record, size_t size)
{
	if (unlikely(record->len + size + GX_RECORD_ROOM >= (size_t) record->maxlen))
		enlargeStringInfo(record, (int) size + GX_RECORD_ROOM);
	return (uint8 *) record->data + record->len;
}

static inline void
gx_field_written(StringInfo record, const uint8 *end)
{
	record->len = (int) (end - (const uint8 *) record->data);
}

/* Starts a field, and returns whether its value must follow. */
static inline bool
gx_field_begin(StringInfo record, bool isnull)
{
	uint8 *at = gx_field_room(record, 0);

	gx_field_written(record, isnull ? gx_record_null(at) : gx_record_present(at));
	return !isnull;
}

static inline void
gx_field_number(StringInfo record, uint32 number)
{
	gx_field_written(record, gx_record_number(gx_field_room(record, 0), number));
}

static inline void
gx_field_scalar(StringInfo record, uint64 scalar)
{
	gx_field_written(record, gx_record_scalar(gx_field_room(record, 0), scalar));
}

static inline void
gx_field_bytes(StringInfo record, GxTermBytes key)
{
	gx_field_written(record, gx_record_bytes(gx_field_room(record, key.size), key.bytes, key.size));
}

/* Refuses a term or a key that a segment cannot hold. */
static inline GxTermBytes
gx_field_check(GxTermBytes key)
{
	if (unlikely(key.size > GX_INV_MAX_TERM_SIZE))
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("value is too long for a gpu index"),
						errdetail("It has %u bytes, and the limit for a key or an element is %u.",
								  key.size, GX_INV_MAX_TERM_SIZE)));
	return key;
}

static inline void
gx_field_token(StringInfo record, GxTermBytes term, uint32 position, int weight)
{
	uint8 *at = gx_field_room(record, gx_field_check(term).size);

	gx_field_written(record, gx_record_token(at, term.bytes, term.size, position, weight));
}

static inline void
gx_field_length(StringInfo record, uint32 length)
{
	gx_field_written(record, gx_record_length(gx_field_room(record, 0), length));
}

#endif
