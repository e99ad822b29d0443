/*
 * value.h
 *	  Converts ids and labels between SQL values and a job's keys.
 */
#ifndef GX_GRAPH_VALUE_H
#define GX_GRAPH_VALUE_H

#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "core/graph/request.h"
#include "core/graph/segment/keys.h"

/* Values of one kind can be compared through their keys. */
typedef enum GxValueKind
{
	GX_VALUE_NONE,
	GX_VALUE_INTEGER,
	GX_VALUE_TEXT,
	GX_VALUE_UUID
} GxValueKind;

static inline GxValueKind
gx_value_kind(Oid type)
{
	if (type == INT8OID || type == INT4OID || type == INT2OID)
		return GX_VALUE_INTEGER;
	if (type == TEXTOID)
		return GX_VALUE_TEXT;
	return type == UUIDOID ? GX_VALUE_UUID : GX_VALUE_NONE;
}

static inline int64
gx_value_integer(Oid type, Datum value)
{
	if (type == INT8OID)
		return DatumGetInt64(value);
	return type == INT4OID ? DatumGetInt32(value) : DatumGetInt16(value);
}

/* The name of a kind, for messages. */
extern const char *gx_value_kind_name(GxValueKind kind);

/* The bytes of a text or a uuid. */
extern GxGraphString gx_value_string(Oid type, Datum value);

/* A value, or an array of them. */
typedef struct GxValues
{
	Oid type; /* of the value, or of the elements */
	bool array;
	bool null;
	Datum datum;
} GxValues;

/* Adds the keys of those that are not NULL to a request. A string that no segment holds is -1. */
extern GxSpan gx_values_append(GxBuffer *request, const GxGraphKeys *keys, GxValues values);

/* A hash table whose entries begin with a GxGraphString. It does not copy their bytes. */
extern HTAB *gx_string_table(Size entry_size, MemoryContext context);

/* An id's entry in such a table. If it has none, a context gets its bytes and a new one is made. */
extern void *gx_value_entry(HTAB *table, Oid type, Datum id, MemoryContext context, bool *found);

/*
 * Strings that no segment holds. They get the keys -1, -2 and so on, so that a pattern's symmetries
 * do not depend on the data. All zero is empty.
 */
typedef struct GxUnknownStrings
{
	HTAB *keys;
	List *strings; /* GxGraphString, in the order of their keys */
} GxUnknownStrings;

/* The key of a string, which must outlast unknown; and the reverse. */
extern GxKey gx_string_key(const GxGraphKeys *keys, GxGraphString string,
						   GxUnknownStrings *unknown);
extern GxGraphString gx_key_string(const GxGraphKeys *keys, GxKey key,
								   const GxUnknownStrings *unknown);

/* The key of a value's text, which must outlast unknown. Raises the type's error if malformed. */
extern GxKey gx_value_parse_key(const GxGraphKeys *keys, GxValueKind kind, const char *text,
								GxUnknownStrings *unknown);

/* gx_values_append by way of their text, for a graph whose ids may be of another kind. */
extern GxSpan gx_values_append_as(GxBuffer *request, const GxGraphKeys *keys, GxValueKind kind,
								  GxValues values, GxUnknownStrings *unknown);

/* The text of a JSON number or string, or of each in an array. A JSON null equals no id, as in SQL.
 */
extern List *gx_json_id_texts(const JsonbValue *ids, GxValueKind kind);

/* gx_values_append for those. */
extern GxSpan gx_json_append(GxBuffer *request, const GxGraphKeys *keys, GxValueKind kind,
							 const JsonbValue *ids, GxUnknownStrings *unknown);

/* The reverse of gx_value_parse_key, in the type's own spelling. unknown may be NULL for a key from
 * a reply. */
extern char *gx_value_text(const GxGraphKeys *keys, GxValueKind kind, GxKey key,
						   const GxUnknownStrings *unknown);

/*
 * Turns keys of one kind into values of any type that reads their text. Each lasts until the next.
 */
typedef struct GxValueWriter
{
	GxValueKind kind;
	Oid type;
	int32 typmod;
	Oid input_parameter;
	FmgrInfo input;

	/* The latest text or uuid, which is often wanted again. */
	GxKey held_key;
	char *held;
	size_t capacity;
} GxValueWriter;

extern void gx_value_writer_init(GxValueWriter *writer, GxValueKind kind, Oid type, int32 typmod);

/* Says that keys now stand for other strings. */
static inline void
gx_value_writer_forget(GxValueWriter *writer)
{
	writer->held_key = INT64_MIN;
}

/* The value of an id's text. */
static inline Datum
gx_value_read(GxValueWriter *writer, char *text)
{
	return InputFunctionCall(&writer->input, text, writer->input_parameter, writer->typmod);
}

extern Datum gx_value_convert(GxValueWriter *writer, const GxGraphKeys *keys, GxKey key);

static inline Datum
gx_value_write(GxValueWriter *writer, const GxGraphKeys *keys, GxKey key)
{
	if (writer->kind == GX_VALUE_INTEGER && writer->type == INT8OID)
		return Int64GetDatum(key);
	if (writer->kind == GX_VALUE_INTEGER && writer->type == INT4OID && key == (int32) key)
		return Int32GetDatum((int32) key);
	if (writer->kind != GX_VALUE_INTEGER && key == writer->held_key)
		return PointerGetDatum(writer->held);
	return gx_value_convert(writer, keys, key);
}

#endif
