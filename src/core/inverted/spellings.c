/*
 * spellings.c
 *	  Finds the records of a term's spellings, which follow the bytes of its group's terms.
 */
#include "core/inverted/spellings.h"

static void
enter_group(GxInvSpellings *spellings, uint32_t group)
{
	const GxInvColumn *column = &spellings->reader->columns[spellings->column];
	const GxBlob *data = &spellings->reader->segment->data;
	const GxInvEntry *entries = gx_inv_group(spellings->reader, spellings->column, group);
	uint32_t count = gx_inv_group_terms(column, group);
	uint64_t offset = (uint64_t) ((const uint8_t *) (entries + count) - data->bytes) +
					  entries[count - 1].text_end;
	uint32_t size;

	spellings->at = spellings->end = NULL;
	if (column->spellings == GX_INV_NO_SPELLINGS)
		return;
	memcpy(&size, gx_blob_at(data, offset, sizeof(size)), sizeof(size));
	spellings->at = gx_blob_at(data, offset + sizeof(size), size);
	spellings->end = spellings->at + size;
}

void
gx_inv_spellings_move(GxInvSpellings *spellings, const GxInvReader *reader, int column,
					  uint32_t term)
{
	GxInvSpelling passed;

	gx_inv_expect(term < reader->columns[column].nterms);
	if (spellings->reader != reader || spellings->column != column || spellings->term >= term ||
		spellings->term / GX_INV_GROUP_TERMS != term / GX_INV_GROUP_TERMS)
	{
		*spellings = (GxInvSpellings){
			.term = term - term % GX_INV_GROUP_TERMS, .reader = reader, .column = column};
		enter_group(spellings, term / GX_INV_GROUP_TERMS);
	}
	for (; spellings->term < term; spellings->term++)
		while (gx_inv_spellings_next(spellings, &passed))
			continue;
	spellings->entry = gx_inv_entry(reader, column, term, &spellings->text);
	spellings->implied =
		spellings->at == spellings->end || *spellings->at != term % GX_INV_GROUP_TERMS;
}
