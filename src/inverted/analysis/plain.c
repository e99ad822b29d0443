/*
 * plain.c
 *	  gpu_any, gpu_all, gpu_phrase and gpu_near.
 *
 * They know no configuration, so they only put a header before the words, such as "\1any 2 1 0:".
 * It starts with a control character, which no keyboard types. Nothing after it is ever syntax.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compat.h"
#include "core/inverted/request.h"
#include "inverted/analysis/plain.h"

PG_FUNCTION_INFO_V1(gx_plain_any);
PG_FUNCTION_INFO_V1(gx_plain_all);
PG_FUNCTION_INFO_V1(gx_plain_phrase);
PG_FUNCTION_INFO_V1(gx_plain_near);

#define MARK '\1'
#define MAX_HEADER 48

static const char *const kind_names[] = {"any", "all", "phrase", "near", "ordered"};

static int
write_header(const GxPlain *plain, char *header)
{
	return snprintf(header, MAX_HEADER, "%c%s %d %d %d:", MARK, kind_names[plain->kind],
					plain->quantity, plain->typos, plain->regex ? 2 : plain->prefix);
}

static int
least_quantity(GxPlainKind kind)
{
	return kind == GX_PLAIN_ANY ? 1 : 0;
}

/* Only the very header that a function would write counts as one. */
bool
gx_plain_read(GxPlain *plain, const char *text, size_t size)
{
	char found[MAX_HEADER] = "";
	char wanted[MAX_HEADER];
	char *numbers;
	long mode;
	int length;

	if (size == 0 || text[0] != MARK)
		return false;
	memcpy(found, text, Min(size, MAX_HEADER - 1));
	numbers = found + strcspn(found, " ");
	*plain = (GxPlain){.quantity = (int) strtol(numbers, &numbers, 10)};
	plain->typos = (int) strtol(numbers, &numbers, 10);
	mode = strtol(numbers, &numbers, 10);
	plain->prefix = mode == 1;
	plain->regex = mode == 2;
	for (; plain->kind <= GX_PLAIN_ORDERED; plain->kind++)
	{
		length = write_header(plain, wanted);
		if (strncmp(found, wanted, length) != 0)
			continue;
		plain->words = text + length;
		plain->size = size - length;
		return plain->quantity >= least_quantity(plain->kind) &&
			   plain->quantity <= GX_INV_MAX_QUANTITY && plain->typos >= 0 &&
			   plain->typos <= GX_INV_MAX_TYPOS;
	}
	return false;
}

int
gx_checked_argument(const char *name, int value, int least, int most)
{
	if (value < least || value > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %d and %d", name, least, most));
	return value;
}

Datum
gx_plain_text(GxPlain plain, const text *words)
{
	char header[MAX_HEADER];
	int length = write_header(&plain, header);

	return DirectFunctionCall2(textcat, PointerGetDatum(cstring_to_text_with_len(header, length)),
							   PointerGetDatum(words));
}

/* Each function has the words, then any quantity, and ends in typos, prefix and regex. */
static Datum
plain_call(FunctionCallInfo fcinfo, GxPlainKind kind, const char *quantity)
{
	int last = PG_NARGS() - 1;
	GxPlain plain = {kind, 0,
					 gx_checked_argument("typos", PG_GETARG_INT32(last - 2), 0, GX_INV_MAX_TYPOS),
					 PG_GETARG_BOOL(last - 1), PG_GETARG_BOOL(last)};

	if (quantity != NULL)
		plain.quantity = gx_checked_argument(quantity, PG_GETARG_INT32(1), least_quantity(kind),
											 GX_INV_MAX_QUANTITY);
	if (plain.regex && (plain.typos > 0 || plain.prefix))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("regex cannot be combined with typos or prefix"));
	return gx_plain_text(plain, PG_GETARG_TEXT_PP(0));
}

Datum
gx_plain_any(PG_FUNCTION_ARGS)
{
	return plain_call(fcinfo, GX_PLAIN_ANY, "at_least");
}

Datum
gx_plain_all(PG_FUNCTION_ARGS)
{
	return plain_call(fcinfo, GX_PLAIN_ALL, NULL);
}

Datum
gx_plain_phrase(PG_FUNCTION_ARGS)
{
	return plain_call(fcinfo, GX_PLAIN_PHRASE, "slop");
}

Datum
gx_plain_near(PG_FUNCTION_ARGS)
{
	return plain_call(fcinfo, PG_GETARG_BOOL(2) ? GX_PLAIN_ORDERED : GX_PLAIN_NEAR, "distance");
}
