/*
 * value.c
 *	  Converts ids and labels between SQL values and a job's keys.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "graph/value.h"

const char *
gx_value_kind_name(GxValueKind kind)
{
	if (kind == GX_VALUE_INTEGER)
		return "integer";
	return kind == GX_VALUE_TEXT ? "text" : "uuid";
}

GxGraphString
gx_value_string(Oid type, Datum value)
{
	text *string;

	if (type == UUIDOID)
		return (GxGraphString){(const char *) DatumGetUUIDP(value)->data, UUID_LEN};
	string = DatumGetTextPP(value);
	return (GxGraphString){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};
}

/* Lists the values that are not NULL, and returns their number. */
static int
list_values(GxValues *values, Datum **datums)
{
	ArrayType *array;
	bool *nulls;
	int16 length;
	bool by_value;
	char alignment;
	int count;
	int kept = 0;

	*datums = &values->datum;
	if (!values->array || values->null)
		return !values->null;
	array = DatumGetArrayTypeP(values->datum);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, datums, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			(*datums)[kept++] = (*datums)[i];
	return kept;
}

GxSpan
gx_values_append(GxBuffer *request, const GxGraphKeys *keys, GxValues values)
{
	Datum *datums;
	int count = list_values(&values, &datums);
	GxKey *found = GX_NEW(GxKey, count);

	for (int i = 0; i < count; i++)
		found[i] = gx_value_kind(values.type) == GX_VALUE_INTEGER
					   ? gx_value_integer(values.type, datums[i])
					   : gx_graph_key_of(keys, gx_value_string(values.type, datums[i]));
	return gx_message_append(request, found, count, sizeof(GxKey));
}

static uint32
hash_string(const void *key, Size size)
{
	const GxGraphString *string = key;

	return hash_bytes((const unsigned char *) string->bytes, (int) string->length);
}

static int
compare_strings(const void *a, const void *b, Size size)
{
	return gx_graph_string_compare(*(const GxGraphString *) a, *(const GxGraphString *) b);
}

HTAB *
gx_string_table(Size entry_size, MemoryContext context)
{
	HASHCTL control = {.keysize = sizeof(GxGraphString),
					   .entrysize = entry_size,
					   .hash = hash_string,
					   .match = compare_strings,
					   .hcxt = context};

	return hash_create("graph ids", 8, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

void *
gx_value_entry(HTAB *table, Oid type, Datum id, MemoryContext context, bool *found)
{
	bool integer = gx_value_kind(type) == GX_VALUE_INTEGER;
	int64 number = integer ? gx_value_integer(type, id) : 0;
	GxGraphString bytes = integer ? (GxGraphString){(const char *) &number, sizeof(number)}
								  : gx_value_string(type, id);
	GxGraphString *entry =
		hash_search(table, &bytes, context != NULL ? HASH_ENTER : HASH_FIND, found);

	if (context != NULL && !*found)
		entry->bytes = memcpy(MemoryContextAlloc(context, bytes.length), bytes.bytes, bytes.length);
	return entry;
}

static GxKey
unknown_key(GxUnknownStrings *unknown, GxGraphString string)
{
	struct
	{
		GxGraphString string;
		GxKey key;
	} * entry;
	bool found;

	if (unknown->keys == NULL)
		unknown->keys = gx_string_table(sizeof(*entry), CurrentMemoryContext);
	entry = hash_search(unknown->keys, &string, HASH_ENTER, &found);
	if (!found)
	{
		unknown->strings = lappend(unknown->strings, &entry->string);
		entry->key = -list_length(unknown->strings);
	}
	return entry->key;
}

GxKey
gx_string_key(const GxGraphKeys *keys, GxGraphString string, GxUnknownStrings *unknown)
{
	GxKey key = gx_graph_key_of(keys, string);

	return key >= 0 ? key : unknown_key(unknown, string);
}

GxGraphString
gx_key_string(const GxGraphKeys *keys, GxKey key, const GxUnknownStrings *unknown)
{
	return key < 0 && unknown != NULL
			   ? *(GxGraphString *) list_nth(unknown->strings, (int) -key - 1)
			   : gx_graph_key_string(keys, key);
}

GxKey
gx_value_parse_key(const GxGraphKeys *keys, GxValueKind kind, const char *text,
				   GxUnknownStrings *unknown)
{
	GxGraphString string = {text, (uint32) strlen(text)};

	if (kind == GX_VALUE_INTEGER)
		return DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(text)));
	if (kind == GX_VALUE_UUID)
		string = gx_value_string(UUIDOID, DirectFunctionCall1(uuid_in, CStringGetDatum(text)));
	return gx_string_key(keys, string, unknown);
}

GxSpan
gx_values_append_as(GxBuffer *request, const GxGraphKeys *keys, GxValueKind kind, GxValues values,
					GxUnknownStrings *unknown)
{
	Datum *datums;
	GxKey *found;
	Oid output;
	int count;

	if (kind == GX_VALUE_INTEGER && gx_value_kind(values.type) == kind)
		return gx_values_append(request, keys, values);
	count = list_values(&values, &datums);
	found = GX_NEW(GxKey, count);
	getTypeOutputInfo(values.type, &output, &(bool){false});
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found[i] =
			gx_value_parse_key(keys, kind, OidOutputFunctionCall(output, datums[i]), unknown);
	}
	return gx_message_append(request, found, count, sizeof(GxKey));
}

static const char *
json_id_text(const JsonbValue *id, GxValueKind kind)
{
	if (id->type == jbvString)
		return pnstrdup(id->val.string.val, id->val.string.len);
	if (id->type != jbvNumeric)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an id must be a JSON number or string"));
	if (kind == GX_VALUE_INTEGER)
		return numeric_normalize(id->val.numeric);
	return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(id->val.numeric)));
}

List *
gx_json_id_texts(const JsonbValue *ids, GxValueKind kind)
{
	bool array = ids->type == jbvBinary && JsonContainerIsArray(ids->val.binary.data);
	JsonbIterator *iterator = array ? JsonbIteratorInit(ids->val.binary.data) : NULL;
	uint32 size = array ? JsonContainerSize(ids->val.binary.data) : 1;
	JsonbValue id = *ids;
	List *texts = NIL;

	if (array)
		JsonbIteratorNext(&iterator, &id, true);
	for (uint32 i = 0; i < size; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (array)
			JsonbIteratorNext(&iterator, &id, true);
		if (id.type != jbvNull)
			texts = lappend(texts, unconstify(char *, json_id_text(&id, kind)));
	}
	return texts;
}

GxSpan
gx_json_append(GxBuffer *request, const GxGraphKeys *keys, GxValueKind kind, const JsonbValue *ids,
			   GxUnknownStrings *unknown)
{
	List *texts = gx_json_id_texts(ids, kind);
	GxKey *found = GX_NEW(GxKey, list_length(texts));

	for (int i = 0; i < list_length(texts); i++)
	{
		CHECK_FOR_INTERRUPTS();
		found[i] = gx_value_parse_key(keys, kind, list_nth(texts, i), unknown);
	}
	return gx_message_append(request, found, list_length(texts), sizeof(GxKey));
}

static const char *
uuid_bytes(GxGraphString string)
{
	if (string.length != UUID_LEN)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment holds a uuid of %u bytes", string.length);
	return string.bytes;
}

char *
gx_value_text(const GxGraphKeys *keys, GxValueKind kind, GxKey key, const GxUnknownStrings *unknown)
{
	GxGraphString string;

	if (kind == GX_VALUE_INTEGER)
		return DatumGetCString(DirectFunctionCall1(int8out, Int64GetDatum(key)));
	string = gx_key_string(keys, key, unknown);
	if (kind == GX_VALUE_UUID)
		return DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(uuid_bytes(string))));
	return pnstrdup(string.bytes, string.length);
}

void
gx_value_writer_init(GxValueWriter *writer, GxValueKind kind, Oid type, int32 typmod)
{
	Oid function;

	*writer = (GxValueWriter){kind, type, typmod};
	gx_value_writer_forget(writer);
	getTypeInputInfo(type, &function, &writer->input_parameter);
	fmgr_info(function, &writer->input);
}

/* Room for the value of a key. */
static char *
hold(GxValueWriter *writer, GxKey key, size_t size)
{
	if (size > writer->capacity)
	{
		if (writer->held != NULL)
			pfree(writer->held);
		writer->capacity = 2 * size;
		writer->held = MemoryContextAllocHuge(writer->input.fn_mcxt, writer->capacity);
	}
	writer->held_key = key;
	return writer->held;
}

Datum
gx_value_convert(GxValueWriter *writer, const GxGraphKeys *keys, GxKey key)
{
	if (writer->kind == GX_VALUE_UUID && writer->type == UUIDOID)
		return PointerGetDatum(memcpy(hold(writer, key, UUID_LEN),
									  uuid_bytes(gx_graph_key_string(keys, key)), UUID_LEN));
	if (writer->kind == GX_VALUE_INTEGER && writer->type == INT2OID && key == (int16) key)
		return Int16GetDatum((int16) key);
	if (writer->kind == GX_VALUE_TEXT &&
		(writer->type == TEXTOID || (writer->type == VARCHAROID && writer->typmod < 0)))
	{
		GxGraphString string = gx_graph_key_string(keys, key);
		char *held = hold(writer, key, VARHDRSZ + string.length);

		SET_VARSIZE(held, VARHDRSZ + string.length);
		memcpy(VARDATA(held), string.bytes, string.length);
		return PointerGetDatum(held);
	}
	return gx_value_read(writer, gx_value_text(keys, writer->kind, key, NULL));
}
