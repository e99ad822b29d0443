
-- The parser, and a dictionary and a configuration on it for each of the server's languages.

CREATE FUNCTION gpu_parser_start(internal, integer) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_parser_start' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_parser_next(internal, internal, internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_parser_next' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_parser_end(internal) RETURNS void
	AS 'MODULE_PATHNAME', 'gx_parser_end' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_parser_types(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_parser_types' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_parser_headline(internal, internal, tsquery) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_parser_headline' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE TEXT SEARCH PARSER gpu_parser (
	START = gpu_parser_start, GETTOKEN = gpu_parser_next, END = gpu_parser_end,
	LEXTYPES = gpu_parser_types, HEADLINE = gpu_parser_headline
);

CREATE FUNCTION gpu_folding_init(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_folding_init' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_folding_lexize(internal, internal, internal, internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_folding_lexize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE TEXT SEARCH TEMPLATE gpu_folding (INIT = gpu_folding_init, LEXIZE = gpu_folding_lexize);

DO $$
DECLARE
	language text;
	stemmer text;
BEGIN
	FOR language, stemmer IN
		SELECT c.cfgname, d.dictname
		FROM pg_catalog.pg_ts_config c
			JOIN pg_catalog.pg_ts_dict d ON d.dictname IN (c.cfgname, c.cfgname || '_stem')
		-- Those that initdb made.
		WHERE c.oid < 16384 AND d.oid < 16384
		ORDER BY 1
	LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE TEXT SEARCH DICTIONARY %1$I
				(TEMPLATE = gpu_folding, language = %2$L, dictionary = %3$L);
			CREATE TEXT SEARCH CONFIGURATION %1$I (PARSER = gpu_parser);
			ALTER TEXT SEARCH CONFIGURATION %1$I ADD MAPPING
				FOR asciiword, word, numword, number, compound, "character", pair, symbol WITH %1$I;
			COMMENT ON TEXT SEARCH DICTIONARY %1$I IS %4$L;
			COMMENT ON TEXT SEARCH CONFIGURATION %1$I IS %5$L
			$sql$, 'gpu_' || language, language, 'pg_catalog.' || pg_catalog.quote_ident(stemmer),
			'folds words for ' || stemmer, language || ', with the parser of gpu_index');
	END LOOP;
END $$;

COMMENT ON FUNCTION gpu_parser_start IS 'function of the parser gpu_parser';
COMMENT ON FUNCTION gpu_parser_next IS 'function of the parser gpu_parser';
COMMENT ON FUNCTION gpu_parser_end IS 'function of the parser gpu_parser';
COMMENT ON FUNCTION gpu_parser_types IS 'function of the parser gpu_parser';
COMMENT ON FUNCTION gpu_parser_headline IS 'function of the parser gpu_parser';
COMMENT ON TEXT SEARCH PARSER gpu_parser IS 'splits words by the rules of Unicode';
COMMENT ON FUNCTION gpu_folding_init IS 'function of the template gpu_folding';
COMMENT ON FUNCTION gpu_folding_lexize IS 'function of the template gpu_folding';
COMMENT ON TEXT SEARCH TEMPLATE gpu_folding IS
	'folds case, width and accents, and then asks another dictionary';
