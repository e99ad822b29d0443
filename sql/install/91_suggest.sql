
CREATE FUNCTION gpu_suggest(index regclass, typed text, k integer DEFAULT 5, typos integer DEFAULT 2,
	prefix boolean DEFAULT false, column_name text DEFAULT '')
	RETURNS TABLE (word text, distance integer, rows bigint)
	AS 'MODULE_PATHNAME', 'gx_suggest' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000 ROWS 5;
COMMENT ON FUNCTION gpu_suggest(regclass, text, integer, integer, boolean, text)
	IS 'the k indexed words that are nearest to one that was typed';

CREATE FUNCTION gpu_suggest(index gpu_relation, typed text, k integer DEFAULT 5,
	typos integer DEFAULT 2, prefix boolean DEFAULT false, column_name text DEFAULT '')
	RETURNS TABLE (word text, distance integer, rows bigint)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_suggest(gpu_relation, text, integer, integer, boolean, text)
	IS 'gpu_suggest, by name';

CREATE FUNCTION gpu_more_like(index regclass, document text, words integer DEFAULT 25,
	least_rows integer DEFAULT 2, column_name text DEFAULT '') RETURNS text
	AS 'MODULE_PATHNAME', 'gx_more_like' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION gpu_more_like(regclass, text, integer, integer, text)
	IS 'a search for any of the most telling words of a text';

CREATE FUNCTION gpu_more_like(index gpu_relation, document text, words integer DEFAULT 25,
	least_rows integer DEFAULT 2, column_name text DEFAULT '') RETURNS text
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_more_like(gpu_relation, text, integer, integer, text)
	IS 'gpu_more_like, by name';
