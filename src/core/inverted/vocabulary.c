/*
 * vocabulary.c
 *	  Finds the words of a segment's column, as they are spelled, that are near what was typed.
 *
 * One typo in a whole word is looked up in a table, in less time than a kernel's launch. For the
 * rest, the engine derives a trie of a large column's spellings, which the automaton walks. Two
 * typos visit tens of thousands of nodes, so those go to the GPU if there is one. A small segment
 * changes too often to be sorted, so its words are only listed, with a mask of their characters
 * that rules most of them out. A segment that a backend reads for itself is tested word by word.
 */
#include "core/inverted/deletions.h"
#include "core/inverted/spellings.h"
#include "core/inverted/vocabulary.h"

/* The pieces of the pending log that change with every few inserts have fewer terms than this. */
#define LEAST_TRIE_TERMS 4096

/* Fewer words than this leave a walk with two typos shorter than a launch. */
#define LEAST_SCANNED_WORDS 16384

/* A node with no more words than this has no children. Its words are tested one by one. */
#define LEAF_WORDS 1

/* Nor has one at this depth, which bounds the recursion. */
#define MOST_DEPTH (GX_INV_MAX_TYPED + GX_INV_MAX_TYPOS)

/* Nodes go in breadth-first order, so a node's children end where those of the next one begin. */
typedef struct Node
{
	uint32_t character;
	uint32_t first_child;
	uint32_t first_word; /* its words end where its next sibling's, or its parent's, do */
} Node;

typedef struct Trie
{
	const GxInvWord *words; /* in order of their bytes, if there are nodes */
	uint32_t nwords;
	const Node *nodes;	   /* NULL if the words are only listed */
	const uint64_t *masks; /* of each word; see character_mask */
} Trie;

typedef struct Vocabulary
{
	const GxInvReader *reader;
	int column;
} Vocabulary;

static inline GxInvText
word_text(const GxInvWord *word)
{
	return (GxInvText){word->bytes, word->size};
}

static inline bool
continues(const GxInvWord *word, uint32_t at)
{
	return at < word->size && (word->bytes[at] & 0xC0) == 0x80;
}

static uint16_t
common_bytes(const GxInvWord *a, const GxInvWord *b)
{
	uint16_t count = 0;

	while (count < GX_MIN(a->size, b->size) && a->bytes[count] == b->bytes[count])
		count++;

	/* In an encoding other than UTF-8, equal bytes may be read as different characters. */
	while (count > 0 && (continues(a, count) || continues(b, count)))
		count--;
	return count;
}

/* Appends the words of a term, and returns how many they are. */
static uint32_t
read_words(GxInvSpellings *term, GxBuffer *out)
{
	uint16_t common = UINT16_MAX;
	GxInvSpelling spelling;
	GxInvWord *last = NULL;
	uint32_t count = 0;

	for (; gx_inv_spellings_next(term, &spelling); count++)
	{
		last = gx_buffer_extend(out, sizeof(GxInvWord));
		*last =
			(GxInvWord){spelling.text.bytes, (uint16_t) spelling.text.size, 0, term->term, count,
						spelling.rows};
		if (count > 0)
			common = GX_MIN(common, common_bytes(last, last - 1));
	}
	for (uint32_t i = 0; i < count; i++)
		(last - i)->common = common;
	return count;
}

/* For GxInvTakeWords, where nothing is known of a word's neighbours. */
static uint32_t
shared_bytes(const GxInvAutomaton *automaton)
{
	return automaton->prefix && automaton->typos == 0 ? automaton->typed.size : UINT16_MAX;
}

static void
test_every_word(Vocabulary vocabulary, const GxInvAutomaton *automaton, GxInvTakeWords take,
				void *arg)
{
	GxInvSpellings spellings = {0};
	GxBuffer words;

	gx_buffer_init(&words);
	for (uint32_t term = 0; term < vocabulary.reader->columns[vocabulary.column].nterms; term++)
	{
		gx_inv_spellings_move(&spellings, vocabulary.reader, vocabulary.column, term);
		words.sink.size = 0;
		for (uint32_t i = 0, count = read_words(&spellings, &words); i < count; i++)
		{
			const GxInvWord *word = (const GxInvWord *) words.bytes + i;
			uint32_t distance = gx_inv_word_distance(automaton, word_text(word));

			if (distance != GX_INV_TOO_FAR)
				take(arg, word, 1, distance, shared_bytes(automaton));
		}
		if (term % 4096 == 0)
			gx_check_cancel();
	}
	gx_free(words.bytes);
}

static bool
word_before(void *words, uint32_t word, uint32_t other)
{
	return gx_inv_text_compare(word_text((GxInvWord *) words + word),
							   word_text((GxInvWord *) words + other)) < 0;
}

/* A bit for each character of a text, which others may share. */
static uint64_t
character_mask(GxInvText text)
{
	uint64_t mask = 0;

	for (uint32_t at = 0; at < text.size;)
		mask |= (uint64_t) 1 << gx_inv_next_character(text.bytes, text.size, &at) % 64;
	return mask;
}

/* Copies the column's words and their bytes, leaving out the empty ones. */
static void
copy_words(GxDerived *into, const Vocabulary *vocabulary, bool in_order, Trie *trie)
{
	GxInvSpellings spellings = {0};
	GxInvWord *listed, *sorted;
	GxInvKeyed *order;
	GxBuffer all;
	uint64_t *masks;
	uint8_t *bytes;
	size_t size = 0;
	size_t count = 0;

	gx_buffer_init(&all);
	for (uint32_t term = 0; term < vocabulary->reader->columns[vocabulary->column].nterms; term++)
	{
		gx_inv_spellings_move(&spellings, vocabulary->reader, vocabulary->column, term);
		count += read_words(&spellings, &all);
	}
	if (count > INT32_MAX / 2)
		gx_fail(GX_ERROR_LIMIT, "a column has too many distinct words");
	listed = (GxInvWord *) all.bytes;
	order = GX_NEW(GxInvKeyed, count);
	for (uint32_t i = 0; i < count; i++)
	{
		order[trie->nwords] =
			(GxInvKeyed){in_order ? gx_inv_padded_head(word_text(&listed[i])) : 0, i};
		trie->nwords += listed[i].size > 0;
		size += listed[i].size;
	}
	if (in_order)
		gx_inv_sort(order, trie->nwords, word_before, listed);
	trie->words = sorted = gx_derived_alloc(into, trie->nwords * sizeof(GxInvWord));
	trie->masks = masks = gx_derived_alloc(into, trie->nwords * sizeof(uint64_t));
	bytes = gx_derived_alloc(into, size);
	for (uint32_t i = 0; i < trie->nwords; i++)
	{
		sorted[i] = listed[order[i].item];
		sorted[i].bytes = memcpy(bytes, sorted[i].bytes, sorted[i].size);
		masks[i] = character_mask(word_text(&sorted[i]));
		bytes += sorted[i].size;
	}
	gx_free(order);
	gx_free(listed);
}

static void *
derive_list(GxDerived *into, void *arg)
{
	Trie *list = gx_derived_alloc(into, sizeof(Trie));

	copy_words(into, arg, false, list);
	return list;
}

/* A node while the trie is built. */
typedef struct Draft
{
	Node node;
	uint32_t end_word;
	uint16_t size; /* of the characters on the way to it */
	uint16_t depth;
} Draft;

/* Appends a child for each run of a node's words that go on with the same character. */
static void
add_children(const Trie *trie, Draft parent, GxBuffer *drafts)
{
	Draft *child = NULL;

	if (parent.end_word - parent.node.first_word <= LEAF_WORDS || parent.depth == MOST_DEPTH)
		return;
	for (uint32_t i = parent.node.first_word; i < parent.end_word; i++)
	{
		uint32_t at = parent.size;
		uint32_t character;

		if (at == trie->words[i].size)
			continue;
		character = gx_inv_next_character(trie->words[i].bytes, trie->words[i].size, &at);
		if (child == NULL || child->node.character != character || child->size != at)
		{
			child = gx_buffer_extend(drafts, sizeof(Draft));
			*child = (Draft){{character, 0, i}, 0, (uint16_t) at, (uint16_t) (parent.depth + 1)};
		}
		child->end_word = i + 1;
	}
}

static void *
derive_trie(GxDerived *into, void *arg)
{
	Trie *trie = gx_derived_alloc(into, sizeof(Trie));
	GxBuffer drafts;
	Node *nodes;
	size_t count;

	copy_words(into, arg, true, trie);
	gx_buffer_init(&drafts);
	gx_sink_write(&drafts.sink, &(Draft){.end_word = trie->nwords}, sizeof(Draft));
	for (size_t i = 0; i < (count = drafts.sink.size / sizeof(Draft)); i++)
	{
		if (count > INT32_MAX)
			gx_fail(GX_ERROR_LIMIT, "a column has too many distinct words");
		((Draft *) drafts.bytes)[i].node.first_child = (uint32_t) count;
		add_children(trie, ((Draft *) drafts.bytes)[i], &drafts);
		if (i % 4096 == 0)
			gx_check_cancel();
	}
	trie->nodes = nodes = gx_derived_alloc(into, (count + 1) * sizeof(Node));
	for (size_t i = 0; i < count; i++)
		nodes[i] = ((Draft *) drafts.bytes)[i].node;
	nodes[count].first_child = (uint32_t) count;
	gx_free(drafts.bytes);
	return trie;
}

/* One automaton's way through a trie. */
typedef struct Walk
{
	Trie trie;
	const GxInvAutomaton *automaton;
	GxInvTakeWords take;
	void *arg;
} Walk;

/* Where a walk has come to. */
typedef struct Place
{
	GxInvTypoState state;
	uint32_t size;	  /* in bytes */
	uint32_t nearest; /* for a prefix: the least distance on the way */
	uint32_t shared;  /* the size at which that was first near enough */
} Place;

static void
take_words(const Walk *walk, uint32_t first, uint32_t end, uint32_t distance, uint32_t shared)
{
	if (first < end && distance != GX_INV_TOO_FAR)
		walk->take(walk->arg, walk->trie.words + first, end - first, distance, shared);
}

/* The bytes of a character that gx_inv_next_character has read. */
static inline uint32_t
character_size(const Walk *walk, const Node *node, uint32_t at)
{
	const GxInvWord *word = &walk->trie.words[node->first_word];
	uint32_t end = at;

	if (node->character < 0xC0)
		return 1;
	gx_inv_next_character(word->bytes, word->size, &end);
	return end - at;
}

static void
visit(const Walk *walk, const Node *node, uint32_t end_word, Place place)
{
	const GxInvAutomaton *automaton = walk->automaton;
	const Node *child = walk->trie.nodes + node->first_child;
	const Node *end = walk->trie.nodes + node[1].first_child;
	uint32_t distance = GX_MIN(gx_inv_typo_distance(automaton, &place.state), place.nearest);
	uint64_t wanted;

	if (automaton->prefix && distance != GX_INV_TOO_FAR)
		place = (Place){place.state, place.size, distance, GX_MIN(place.shared, place.size)};
	for (uint32_t i = node->first_word; child == end && i < end_word; i++)
	{
		distance =
			gx_inv_typo_finish(automaton, place.state, word_text(&walk->trie.words[i]), place.size);
		take_words(walk, i, i + 1, GX_MIN(distance, place.nearest), place.shared);
	}
	if (child == end)
		return;
	take_words(walk, node->first_word, child->first_word, distance, place.shared);

	/* With no edit to spare, only a character that was typed here leads on. */
	wanted =
		place.state.levels[automaton->typos] << 1 | place.state.swaps[automaton->typos - 1] >> 1;
	for (; child < end; child++)
	{
		uint64_t places = gx_inv_typed_at(automaton, child->character);
		uint32_t child_end = child + 1 < end ? child[1].first_word : end_word;

		if (place.state.levels[automaton->typos - 1] == 0 && (places & wanted) == 0)
			take_words(walk, child->first_word, child_end, place.nearest, place.shared);
		else
			visit(walk, child, child_end,
				  (Place){gx_inv_typo_step(automaton, &place.state, places),
						  place.size + character_size(walk, child, place.size), place.nearest,
						  place.shared});
	}
}

/* The first word that lies after what was typed, or with before, the first that is not before it.
 */
static uint32_t
search_words(const Walk *walk, bool before)
{
	GxInvText typed = walk->automaton->typed;
	uint32_t first = 0;

	for (uint32_t count = walk->trie.nwords; count > 0; count /= 2)
	{
		GxInvText word = word_text(&walk->trie.words[first + count / 2]);

		if (walk->automaton->prefix || walk->automaton->regex != NULL)
			word.size = GX_MIN(word.size, typed.size);
		if (gx_inv_text_compare(word, typed) < !before)
			first += count - count / 2;
	}
	return first;
}

/* Whether a mask has no more bits than there are typos. */
static inline bool
is_within(uint64_t mask, uint32_t typos)
{
	mask &= mask - (typos > 0);
	return (mask & (mask - (typos > 1))) == 0;
}

/*
 * What was typed, as far as a word must have its characters. An exact prefix goes by bytes, and in
 * an encoding other than UTF-8 a word's next bytes may be read as part of its last characters.
 */
static GxInvText
needed_text(const GxInvAutomaton *automaton)
{
	GxInvText text = automaton->typed;

	while (automaton->prefix && automaton->typos == 0 && text.size > 0 &&
		   text.bytes[text.size - 1] >= 0x80)
		text.size--;
	return text;
}

/*
 * Tests some words. Each character that is needed and that a word lacks takes an edit, and so does
 * each that a whole word has and that was not typed.
 */
static void
sift_words(const Walk *walk, uint32_t first, uint32_t end)
{
	const GxInvAutomaton *automaton = walk->automaton;
	uint64_t needed = character_mask(needed_text(automaton));
	uint64_t untyped = automaton->prefix || automaton->regex != NULL ? 0 : ~needed;
	uint32_t typos = automaton->typos;

	for (uint8_t character = 1; automaton->regex != NULL && character < 128; character++)
		needed |= gx_inv_regex_needs(automaton->regex, character)
					  ? character_mask((GxInvText){&character, 1})
					  : 0;
	for (uint32_t i = first; i < end; i++)
	{
		uint64_t mask = walk->trie.masks[i];

		if (is_within(mask & untyped, typos) && is_within(needed & ~mask, typos))
			take_words(walk, i, i + 1,
					   gx_inv_word_distance(automaton, word_text(&walk->trie.words[i])),
					   shared_bytes(automaton));
		if (i % 65536 == 0)
			gx_check_cancel();
	}
}

/* Returns false if that is left to the walk. */
static bool
scan_words(const Walk *walk, const GxInvScanner *scanner, GxJob *job, const GxDerivedKey *key)
{
	GxInvScan scan = {job, key, walk->trie.words, walk->trie.nwords, walk->automaton};
	const GxInvFoundWord *found;
	uint32_t count;

	if (scanner == NULL || walk->automaton->typos < 2 || walk->automaton->prefix ||
		scan.nwords < LEAST_SCANNED_WORDS ||
		(found = scanner->scan(scanner->arg, &scan, &count)) == NULL)
		return false;
	for (uint32_t i = 0; i < count; i++)
		take_words(walk, found[i].number, found[i].number + 1, found[i].distance, UINT16_MAX);
	gx_free((void *) found);
	return true;
}

static void *
derive_deletions(GxDerived *into, void *arg)
{
	const Trie *trie = arg;

	return gx_inv_deletions_make(into, trie->words, trie->nwords);
}

static void
look_up_words(Walk *walk, GxJob *job, GxDerivedKey key)
{
	const GxInvWord *words = walk->trie.words;
	GxInvKeyed *found;
	size_t count;

	key.kind = "spellings by deletions";
	found = gx_inv_deletions_find(gx_derive(job, &key, derive_deletions, &walk->trie),
								  walk->automaton->typed, &count);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(words[found[i].item].bytes);
	for (size_t i = 0; i < count; i++)
	{
		uint32_t number = found[i].item;

		if (i == 0 || number != found[i - 1].item)
			take_words(walk, number, number + 1,
					   gx_inv_word_distance(walk->automaton, word_text(&words[number])),
					   UINT16_MAX);
	}
	gx_free(found);
}

void
gx_inv_find_words(GxJob *job, const GxInvScanner *scanner, const GxInvReader *reader, int column,
				  const GxInvAutomaton *automaton, GxInvTakeWords take, void *arg)
{
	GxDerivedKey key = {"spellings", &reader->segment->data.id, 1, .detail.low = column};
	Vocabulary vocabulary = {reader, column};
	Walk walk = {.automaton = automaton, .take = take, .arg = arg};

	if (reader->columns[column].spellings != GX_INV_ALL_SPELLINGS)
		gx_fail(GX_ERROR_OUTDATED, "index lacks the spellings of its words");
	if (job == NULL || reader->segment->data.fill != NULL)
	{
		test_every_word(vocabulary, automaton, take, arg);
		return;
	}
	walk.trie = *(const Trie *) gx_derive(
		job, &key, reader->columns[column].nterms < LEAST_TRIE_TERMS ? derive_list : derive_trie,
		&vocabulary);
	if (walk.trie.nodes == NULL)
		sift_words(&walk, 0, walk.trie.nwords);
	else if (automaton->typos == 1 && !automaton->prefix &&
			 walk.trie.nwords <= GX_INV_DELETIONS_WORDS)
		look_up_words(&walk, job, key);
	else if (automaton->regex != NULL)
		sift_words(&walk, search_words(&walk, true), search_words(&walk, false));
	else if (automaton->typos == 0)
		take_words(&walk, search_words(&walk, true), search_words(&walk, false), 0,
				   shared_bytes(automaton));
	else if (!scan_words(&walk, scanner, job, &key))
		visit(&walk, walk.trie.nodes, walk.trie.nwords,
			  (Place){gx_inv_typo_start(automaton), 0, GX_INV_TOO_FAR, UINT16_MAX});
}
