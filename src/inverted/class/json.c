/*
 * json.c
 *	  The operator class for jsonb: containment, the existence of keys, and the values of fields.
 *
 * A document has a term for each value in it, containers included: the path to the value, its type
 * and the value itself. {"a": [1.50]} has, with | for a zero byte,
 *
 *	v{    ka|v[    ka|evn1.5|1.50    and for its key at the top level, ?a
 *
 * So the values of one field are adjacent in the dictionary. Unlike GIN's, the terms decide most
 * conditions. They do not tell whether two values lie in the same element of an array.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "inverted/class/json.h"
#include "inverted/condition.h"
#include "inverted/field.h"

#define CONTAINS_STRATEGY 1
#define EXISTS_STRATEGY 2
#define EXISTS_ANY_STRATEGY 3
#define EXISTS_ALL_STRATEGY 4

/* A longer value is indexed by its hash, and one at a longer path not at all. */
#define MAX_VALUE_SIZE 256
#define MAX_PATH_SIZE 1024

/* The steps of a path, its end, and what stands for a key at the top level. */
#define KEY_STEP 'k'
#define ELEMENT_STEP 'e'
#define PATH_END 'v'
#define TOP_KEY '?'

/* The types of values. */
#define OBJECT '{'
#define ARRAY '['
#define STRING 's'
#define NUMBER 'n'
#define BOOLEAN 'b'
#define JSON_NULL 'z'
#define LONG_VALUE '#'

/* A walk over a document, which gives its terms to a record, or those that it needs to a query. */
typedef struct Walk
{
	StringInfoData term; /* starts with the path */
	StringInfo record;
	GxInvWriter *writer;
	int column;
	uint32 count;
	bool exact;
} Walk;

static Walk
begin_walk(const GxColumn *column, StringInfo record, GxInvWriter *writer)
{
	Walk walk = {.record = record, .writer = writer, .column = column->number, .exact = true};

	initStringInfo(&walk.term);
	return walk;
}

/* Emits the term, and cuts it back to its path. */
static void
emit(Walk *walk, int path_size, bool prefix)
{
	if (walk->record != NULL)
		gx_field_token(walk->record, (GxTermBytes){walk->term.data, walk->term.len}, 0, 0);
	else
		gx_inv_write_term(walk->writer, walk->column, walk->term.data, walk->term.len, prefix, 0);
	walk->term.len = path_size;
	walk->count++;
}

/* Appends a type and a value. Returns false if it is too long to be told from all others. */
static bool
append_value(Walk *walk, char type, const char *bytes, size_t size)
{
	uint64 hash;

	appendStringInfoCharMacro(&walk->term, size <= MAX_VALUE_SIZE ? type : LONG_VALUE);
	if (size <= MAX_VALUE_SIZE)
	{
		appendBinaryStringInfo(&walk->term, bytes, (int) size);
		return true;
	}
	hash = hash_bytes_extended((const unsigned char *) bytes, (int) size, type);
	appendBinaryStringInfo(&walk->term, (const char *) &hash, sizeof(hash));
	return walk->exact = false;
}

static void
emit_value(Walk *walk, char type, const char *bytes, size_t size)
{
	int path_size = walk->term.len;

	appendStringInfoCharMacro(&walk->term, PATH_END);
	(void) append_value(walk, type, bytes, size);
	emit(walk, path_size, false);
}

/* 1.5 equals 1.50, but their texts differ. So a number is its shortest form and then its own. */
static void
emit_number(Walk *walk, const char *shortest, size_t size, const char *text)
{
	int path_size = walk->term.len;

	appendStringInfoCharMacro(&walk->term, PATH_END);
	if (append_value(walk, NUMBER, shortest, size))
	{
		appendStringInfoCharMacro(&walk->term, '\0');
		appendStringInfoString(&walk->term, text != NULL ? text : "");
	}
	emit(walk, path_size, text == NULL);
}

static void
emit_scalar(Walk *walk, const JsonbValue *value)
{
	const char *shortest;

	switch (value->type)
	{
		case jbvString:
			emit_value(walk, STRING, value->val.string.val, value->val.string.len);
			break;
		case jbvNumeric:
			shortest = numeric_normalize(value->val.numeric);
			emit_number(walk, shortest, strlen(shortest),
						walk->record == NULL
							? NULL
							: DatumGetCString(DirectFunctionCall1(
								  numeric_out, NumericGetDatum(value->val.numeric))));
			break;
		case jbvBool:
			emit_value(walk, BOOLEAN, value->val.boolean ? "t" : "f", 1);
			break;
		default:
			emit_value(walk, JSON_NULL, "", 0);
	}
}

static void
append_key(StringInfo path, const char *key, int size)
{
	appendStringInfoCharMacro(path, KEY_STEP);
	appendBinaryStringInfo(path, key, size);
	appendStringInfoCharMacro(path, '\0');
}

static void
emit_top_key(Walk *walk, const char *key, size_t size)
{
	Assert(walk->term.len == 0);
	(void) append_value(walk, TOP_KEY, key, size);
	emit(walk, 0, false);
}

static void walk_container(Walk *walk, JsonbContainer *container);

static void
walk_value(Walk *walk, const JsonbValue *value)
{
	CHECK_FOR_INTERRUPTS();
	if (walk->term.len > MAX_PATH_SIZE)
		walk->exact = false;
	else if (value->type == jbvBinary)
		walk_container(walk, value->val.binary.data);
	else
		emit_scalar(walk, value);
}

/* The operator ? also finds the strings in an array at the top level. */
static void
walk_container(Walk *walk, JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	int path_size = walk->term.len;
	JsonbIteratorToken token;
	JsonbValue value;

	check_stack_depth();

	/* In a query, any value in a container implies the container. */
	if (!JsonContainerIsScalar(container) &&
		(walk->record != NULL || JsonContainerSize(container) == 0))
		emit_value(walk, JsonContainerIsObject(container) ? OBJECT : ARRAY, "", 0);
	(void) JsonbIteratorNext(&iterator, &value, true);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) == WJB_KEY || token == WJB_ELEM)
	{
		uint32 before = walk->count;

		if (walk->record != NULL && path_size == 0 && value.type == jbvString)
			emit_top_key(walk, value.val.string.val, value.val.string.len);
		if (token == WJB_KEY)
		{
			append_key(&walk->term, value.val.string.val, value.val.string.len);
			(void) JsonbIteratorNext(&iterator, &value, true);
		}
		else if (!JsonContainerIsScalar(container))
			appendStringInfoCharMacro(&walk->term, ELEMENT_STEP);
		walk_value(walk, &value);
		walk->term.len = path_size;
		walk->exact &= token == WJB_KEY || walk->count - before <= 1;
	}
}

static void
encode_json(const GxColumn *column, Datum value, StringInfo record)
{
	Walk walk = begin_walk(column, record, NULL);

	walk_container(&walk, &DatumGetJsonbP(value)->root);
	gx_field_length(record, 0);
}

/* Joins the walk's terms. All of none are the rows that are not NULL. */
static bool
end_query(const Walk *walk, GxInvOp op)
{
	if (op == GX_INV_AND && walk->count == 0)
		gx_inv_write_present(walk->writer, walk->column);
	else
		gx_inv_write_operator(walk->writer, op, walk->count);
	return walk->exact;
}

/* A bare scalar is also contained in an array that has it. */
static bool
write_containment(Walk *walk, Jsonb *part)
{
	JsonbValue scalar;

	walk_container(walk, &part->root);
	if (!JsonbExtractScalar(&part->root, &scalar))
		return end_query(walk, GX_INV_AND);
	appendStringInfoChar(&walk->term, ELEMENT_STEP);
	emit_scalar(walk, &scalar);
	return end_query(walk, GX_INV_OR);
}

static bool
write_existence(Walk *walk, int strategy, Datum argument)
{
	GxArguments keys = gx_key_arguments(&(ScanKeyData){
		.sk_flags = strategy == EXISTS_STRATEGY ? 0 : SK_SEARCHARRAY, .sk_argument = argument});

	for (int i = 0; i < keys.count; i++)
	{
		GxTermBytes key = gx_varlena_key(keys.values[i]);

		CHECK_FOR_INTERRUPTS();
		emit_top_key(walk, key.bytes, key.size);
	}
	return end_query(walk, strategy == EXISTS_ALL_STRATEGY ? GX_INV_AND : GX_INV_OR);
}

/* The size of a number's text without the zeros that end its fraction. */
static size_t
shortest_size(const char *text)
{
	size_t size = strlen(text);

	if (strchr(text, '.') == NULL)
		return size;
	while (text[size - 1] == '0')
		size--;
	return size - (text[size - 1] == '.');
}

/* The values that ->> could give as this text. */
static bool
write_field(Walk *walk, GxTermBytes field, const char *text)
{
	appendBinaryStringInfo(&walk->term, field.bytes, (int) field.size - 1);
	emit_value(walk, STRING, text, strlen(text));
	if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
		emit_value(walk, BOOLEAN, text, 1);
	else if (*text == OBJECT || *text == ARRAY)
	{
		emit_value(walk, *text, "", 0);
		walk->exact = false;
	}
	else if (*text != '\0' && text[strspn(text, "-.0123456789")] == '\0')
		emit_number(walk, text, shortest_size(text), text);
	return end_query(walk, GX_INV_OR);
}

static bool
write_json(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	Walk walk = begin_walk(column, NULL, writer);

	if (key->sk_strategy == CONTAINS_STRATEGY)
		return write_containment(&walk, DatumGetJsonbP(argument));
	if (key->sk_strategy == GX_JSON_FIELD_STRATEGY)
		return write_field(&walk, gx_varlena_key(gx_key_operand(key, 0).value),
						   TextDatumGetCString(argument));
	return write_existence(&walk, key->sk_strategy, argument);
}

const GxClass gx_json_class = {.kind = GX_INV_TERMS, .encode = encode_json, .write = write_json};

GX_CLASS_FUNCTION(gx_json_class);

bytea *
gx_json_field(const List *keys)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach(cell, keys)
	{
		GxTermBytes key = gx_varlena_key(PointerGetDatum(lfirst(cell)));

		append_key(&path, key.bytes, (int) key.size);
	}
	if (path.len > MAX_PATH_SIZE)
		return NULL;
	appendStringInfoChar(&path, PATH_END);
	return cstring_to_text_with_len(path.data, path.len);
}

bool
gx_json_value(GxTermBytes rest, Datum *value)
{
	char *bytes = memcpy(palloc0(rest.size + 2), rest.bytes, rest.size);
	JsonbValue scalar = {.type = jbvNull};

	if (*bytes == STRING)
		scalar = (JsonbValue){jbvString, .val.string = {(int) rest.size - 1, bytes + 1}};
	else if (*bytes == BOOLEAN)
		scalar = (JsonbValue){jbvBool, .val.boolean = bytes[1] == 't'};
	else if (*bytes == NUMBER)
		scalar =
			(JsonbValue){jbvNumeric, .val.numeric = DatumGetNumeric(DirectFunctionCall3(
										 numeric_in, CStringGetDatum(bytes + strlen(bytes) + 1),
										 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)))};
	else if (*bytes != JSON_NULL)
		return false;
	*value = JsonbPGetDatum(JsonbValueToJsonb(&scalar));
	return true;
}
