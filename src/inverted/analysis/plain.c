/*
 * plain.c
 *	  gpu_any, gpu_all and gpu_phrase.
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

#define MARK '\1'
#define MAX_HEADER 48

static const char *const kind_names[] = {"any", "all", "phrase"};

static int
write_header(const GxPlain *plain, char *header)
{
	return snprintf(header, MAX_HEADER, "%c%s %d %d %d:", MARK, kind_names[plain->kind],
					plain->quantity, plain->typos, plain->prefix);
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
	int length;

	if (size == 0 || text[0] != MARK)
		return false;
	memcpy(found, text, Min(size, MAX_HEADER - 1));
	numbers = found + strcspn(found, " ");
	*plain = (GxPlain){.quantity = (int) strtol(numbers, &numbers, 10)};
	plain->typos = (int) strtol(numbers, &numbers, 10);
	plain->prefix = strtol(numbers, &numbers, 10) != 0;
	for (; plain->kind <= GX_PLAIN_PHRASE; plain->kind++)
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

static int
checked(const char *name, int value, int least, int most)
{
	if (value < least || value > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %d and %d", name, least, most));
	return value;
}

int
gx_checked_typos(int typos)
{
	return checked("typos", typos, 0, GX_INV_MAX_TYPOS);
}

static Datum
with_header(GxPlain plain, const text *words)
{
	char header[MAX_HEADER];
	int length = write_header(&plain, header);

	return DirectFunctionCall2(textcat, PointerGetDatum(cstring_to_text_with_len(header, length)),
							   PointerGetDatum(words));
}

/* gpu_any(words, at_least, typos, prefix) */
Datum
gx_plain_any(PG_FUNCTION_ARGS)
{
	return with_header((GxPlain){GX_PLAIN_ANY,
								 checked("at_least", PG_GETARG_INT32(1), 1, GX_INV_MAX_QUANTITY),
								 gx_checked_typos(PG_GETARG_INT32(2)), PG_GETARG_BOOL(3)},
					   PG_GETARG_TEXT_PP(0));
}

/* gpu_all(words, typos, prefix) */
Datum
gx_plain_all(PG_FUNCTION_ARGS)
{
	return with_header(
		(GxPlain){GX_PLAIN_ALL, 0, gx_checked_typos(PG_GETARG_INT32(1)), PG_GETARG_BOOL(2)},
		PG_GETARG_TEXT_PP(0));
}

/* gpu_phrase(words, slop) */
Datum
gx_plain_phrase(PG_FUNCTION_ARGS)
{
	return with_header(
		(GxPlain){GX_PLAIN_PHRASE, checked("slop", PG_GETARG_INT32(1), 0, GX_INV_MAX_QUANTITY)},
		PG_GETARG_TEXT_PP(0));
}
