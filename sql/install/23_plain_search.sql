
-- Searches for text without operators. Each result is a search, as text.

CREATE FUNCTION gpu_any(words text, at_least integer DEFAULT 1, typos integer DEFAULT 0,
	prefix boolean DEFAULT false, regex boolean DEFAULT false) RETURNS text
	AS 'MODULE_PATHNAME', 'gx_plain_any' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_all(words text, typos integer DEFAULT 0, prefix boolean DEFAULT false,
	regex boolean DEFAULT false) RETURNS text
	AS 'MODULE_PATHNAME', 'gx_plain_all' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_phrase(words text, slop integer DEFAULT 0, typos integer DEFAULT 0,
	prefix boolean DEFAULT false, regex boolean DEFAULT false) RETURNS text
	AS 'MODULE_PATHNAME', 'gx_plain_phrase' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_near(words text, distance integer, ordered boolean DEFAULT false,
	typos integer DEFAULT 0, prefix boolean DEFAULT false, regex boolean DEFAULT false) RETURNS text
	AS 'MODULE_PATHNAME', 'gx_plain_near' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION gpu_any IS 'a search for at least so many of the words';
COMMENT ON FUNCTION gpu_all IS 'a search for all the words';
COMMENT ON FUNCTION gpu_phrase IS 'a search for the words in a row, or at most slop moves from it';
COMMENT ON FUNCTION gpu_near IS 'a search for words with at most so many others among them';
