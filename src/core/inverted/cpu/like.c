/*
 * like.c
 *	  Tests the stored values of a window's candidates against a LIKE pattern.
 *
 * Most values fail for lack of the pattern's longest literal run. Vector code looks for that run's
 * first and last bytes at their distance, and only the values that have them are matched.
 */
#include "core/inverted/cpu/operand.h"
#include "core/inverted/verify.h"

typedef uint8_t Sixteen __attribute__((vector_size(16)));

/*
 * The longest run of a pattern without a wildcard, an escape or a choice of case; it may be empty.
 */
static GxInvText
longest_run(GxInvText pattern)
{
	GxInvText longest = {pattern.bytes, 0};

	for (uint32_t start = 0, at = 0; at < pattern.size; at++)
	{
		if (pattern.bytes[at] >= GX_INV_EITHER_CASE)
		{
			(void) gx_inv_like_choice(pattern.bytes, pattern.size, &at, 0);
			start = at + 1;
		}
		else if (pattern.bytes[at] == '%' || pattern.bytes[at] == '_' || pattern.bytes[at] == '\\')
			start = at + 1;
		else if (at + 1 - start > longest.size)
			longest = (GxInvText){pattern.bytes + start, at + 1 - start};
	}
	return longest;
}

/* False only if a value lacks a run that is not empty. Reads into the slack after the value. */
static inline bool
may_hold(GxInvText value, GxInvText run)
{
	for (uint32_t at = 0; at + run.size <= value.size; at += 32)
	{
		uint32_t places = value.size - run.size + 1 - at;
		Sixteen first[2], last[2];

		memcpy(first, value.bytes + at, sizeof(first));
		memcpy(last, value.bytes + at + run.size - 1, sizeof(last));
		for (int i = 0; i < 2; i++)
			first[i] =
				(Sixteen) ((first[i] == run.bytes[0]) & (last[i] == run.bytes[run.size - 1]));
		if ((gx_inv_flag_bits(first, 32) & ~(UINT64_MAX << GX_MIN(places, 32))) != 0)
			return true;
	}
	return false;
}

GX_INV_HOT void
gx_inv_like_window(const GxInvScope *scope, const GxInvNode *node, const GxInvWindow *window,
				   uint64_t *bits)
{
	const GxInvReader *reader = scope->reader;
	const GxInvArray *lengths = &reader->columns[node->column].values;
	GxInvText pattern = gx_inv_request_text(
		scope->request, scope->request->terms[scope->query->first_term + node->arg].text);
	GxInvText run = longest_run(pattern);
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count = gx_inv_window_list(window, bits, offsets);
	uint32_t kept = 0;

	gx_inv_touch(reader, lengths, window->begin, window->end - 1);
	for (uint32_t done = 0; done < count; done += GX_INV_STORED_BATCH)
	{
		uint32_t taken = GX_MIN(count - done, GX_INV_STORED_BATCH);
		GxInvText values[GX_INV_STORED_BATCH];

		gx_inv_stored_batch(reader, node->column, window->first, offsets + done, taken, values);
		for (uint32_t i = 0; i < taken; i++)
		{
			if ((run.size == 0 || may_hold(values[i], run)) &&
				gx_inv_like(pattern.bytes, pattern.size, values[i].bytes, values[i].size, NULL) &&
				!gx_inv_null(reader, lengths, window->first + offsets[done + i]))
				offsets[kept++] = offsets[done + i];
			if (values[i].size > 1024)
				gx_check_cancel();
		}
	}
	gx_inv_window_mark(window, offsets, kept, bits);
}
