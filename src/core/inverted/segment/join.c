/*
 * join.c
 *	  Puts the parts of a merge together, by copying their lists and arrays.
 */
#include "core/inverted/segment/encode.h"

static void
source_terms(GxInvSource *source, int column, GxInvTermEncoder *encoder)
{
	for (const GxInvReader *part = source->parts; part < source->parts + source->nparts; part++)
	{
		GxInvSpellings spellings = {0};

		gx_inv_note_spelled(encoder, part->columns[column].spellings);
		for (uint32_t term = 0; term < part->columns[column].nterms; term++)
		{
			gx_inv_spellings_move(&spellings, part, column, term);
			gx_inv_copy_term(encoder, &spellings);
		}
	}
}

void
gx_inv_join_parts(const GxSegment *inputs, int count, const GxBlob *parts, int nparts, GxSink *out)
{
	GxInvSource *source = gx_inv_merge_source(inputs, count);
	GxSegment *segments = GX_NEW(GxSegment, nparts);
	GxInvReader *readers = GX_NEW(GxInvReader, nparts);

	for (int i = 0; i < nparts; i++)
	{
		segments[i] = (GxSegment){parts[i], .rows = source->rows};
		readers[i] = gx_inv_open_directory(&segments[i]);
		gx_inv_expect(readers[i].directory->ncolumns == source->schema.ncolumns);
	}
	source->terms = source_terms;
	source->nparts = nparts;
	source->parts = readers;
	gx_inv_encode(source, out);
}
