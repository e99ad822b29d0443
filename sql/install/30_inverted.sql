
-- The access method gpu, its operator classes for text, and posting lists.

CREATE FUNCTION gpu_handler(internal) RETURNS index_am_handler
	AS 'MODULE_PATHNAME', 'gx_inverted_handler' LANGUAGE c STRICT;
CREATE ACCESS METHOD gpu TYPE INDEX HANDLER gpu_handler;

CREATE FUNCTION gpu_text_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_text_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_tsvector_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_tsvector_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OPERATOR CLASS gpu_text_ops DEFAULT FOR TYPE text USING gpu AS
	OPERATOR 1 @@@ (text, gpu_query),
	FUNCTION 1 gpu_text_class(internal);

CREATE OPERATOR CLASS gpu_tsvector_ops DEFAULT FOR TYPE tsvector USING gpu AS
	OPERATOR 1 pg_catalog.@@ (tsvector, tsquery),
	OPERATOR 2 pg_catalog.@@@ (tsvector, tsquery),
	FUNCTION 1 gpu_tsvector_class(internal);

CREATE FUNCTION gpu_postings(index regclass, terms text[], column_name text DEFAULT '')
	RETURNS TABLE (term text, ids bigint[], freqs integer[])
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT gpu_batch_support;
CREATE FUNCTION gpu_posting_tids(index regclass, terms text[], column_name text DEFAULT '')
	RETURNS TABLE (term text, ctids tid[], freqs integer[])
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT gpu_batch_support;
CREATE FUNCTION gpu_lexemes(config regconfig, document text)
	RETURNS TABLE (lexeme text, positions integer[])
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100;

COMMENT ON FUNCTION gpu_handler IS 'handler of the access method gpu';
COMMENT ON ACCESS METHOD gpu IS 'inverted index for text search and similarity';
COMMENT ON FUNCTION gpu_text_class IS 'support function of gpu_text_ops';
COMMENT ON FUNCTION gpu_tsvector_class IS 'support function of gpu_tsvector_ops';
COMMENT ON FUNCTION gpu_postings IS
	'for each term, the included ids of the rows that hold it, ascending, and its frequencies';
COMMENT ON FUNCTION gpu_posting_tids IS
	'for each term, the ctids of the rows that hold it, ascending, and its frequencies';
COMMENT ON FUNCTION gpu_lexemes IS 'the lexemes that a gpu index keeps, with all their positions';
