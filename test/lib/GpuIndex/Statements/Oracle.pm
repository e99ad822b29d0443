# What the twins use in place of the extension's operators. None of it calls the extension.
package GpuIndex::Statements::Oracle;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Statements::Grammar qw(both);

our @EXPORT_OK = qw(oracle_sql corpora_sql count_sql forget_sql counting_late matches tsquery_of bm25);

sub oracle_sql
{
	return <<'SQL';
-- A corpus is the documents that a score's statistics cover. Those are kept while no script writes.
CREATE TABLE corpora (name text PRIMARY KEY, query text, statistics jsonb);
GRANT SELECT ON corpora TO PUBLIC;

CREATE FUNCTION counted(query text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
	statistics jsonb;
BEGIN
	EXECUTE query INTO statistics;
	RETURN statistics;
END $$;

-- Immutable, so that a statement reads it once, when it is planned.
CREATE FUNCTION corpus(wanted text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
	RETURN (
		SELECT CASE WHEN statistics IS NULL OR current_user <> session_user THEN counted(query) ELSE statistics END
		FROM public.corpora WHERE name = wanted);
END $$;

-- Those that the generated queries have.
CREATE FUNCTION prefixes() RETURNS text[] LANGUAGE sql IMMUTABLE RETURN '{ind,ca,w,w1}'::text[];

-- With a gpu_ configuration, words at one position count once, and a lone ASCII character does not.
CREATE FUNCTION length_of(document tsvector, by_position boolean) RETURNS int LANGUAGE sql IMMUTABLE
RETURN (
	SELECT CASE WHEN by_position THEN count(DISTINCT place) FILTER (WHERE octet_length(lexeme) > 1) ELSE count(*) END
	FROM unnest(document), unnest(positions) place);

CREATE FUNCTION statistics_of(documents tsvector[], by_position boolean, k1 float8, b float8) RETURNS jsonb
LANGUAGE sql
RETURN (
	SELECT jsonb_build_object('k1', k1, 'b', b, 'n', cardinality(documents), 'by_position', by_position,
		'length', (SELECT nullif(sum(length_of(document, by_position)), 0) FROM unnest(documents) document),
		'df', jsonb_object_agg(lexeme, df), 'prefixes', (
			SELECT jsonb_object_agg(prefix, (
				SELECT count(*) FROM unnest(documents) document WHERE document @@ (prefix || ':*')::tsquery))
			FROM unnest(prefixes()) prefix))
	FROM (
		SELECT lexeme, count(*) AS df
		FROM unnest(documents) document, unnest(document) GROUP BY lexeme) words);

-- Matches any word of a query that is not negated. Groups in a negated one go only one deep.
CREATE FUNCTION scored(query tsquery) RETURNS tsquery LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
	positive text := regexp_replace(query::text, '!(\(([^()]|\([^()]*\))*\)|\S+)', '', 'g');
BEGIN
	RETURN replace(trim(regexp_replace(positive, '([ ()&|]|<[-0-9]+>)+', ' ', 'g')), ' ', '|');
END $$;

-- The manual's formula. It rounds to single precision where the index does, so that the two agree
-- on every tie and threshold.
CREATE FUNCTION share(k1 float8, b float8, n float8, length float8, idf float8, tf real, dl real)
RETURNS real LANGUAGE sql IMMUTABLE
RETURN (idf * (k1 + 1))::real
	* (tf / (tf + ((k1 * (1 - b))::real + coalesce(k1 * b / (length / n), 0)::real * dl)));

CREATE FUNCTION idf(n jsonb, df jsonb) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ln(1 + (n::float8 - coalesce(df::float8, 0) + 0.5) / (coalesce(df::float8, 0) + 0.5));

CREATE FUNCTION bm25(corpus jsonb, document tsvector, words tsquery) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT COST 1000 AS $$
DECLARE
	lexemes text[];
	tfs int[];
	dl int;
	term record;
	score float8 := 0;
BEGIN
	IF NOT document @@ words THEN
		RETURN 0;
	END IF;
	SELECT array_agg(lexeme), array_agg(cardinality(positions)) INTO lexemes, tfs FROM unnest(document);
	dl := length_of(document, corpus['by_position']::boolean);
	FOR term IN
		SELECT sum(weight) AS weight, (
			SELECT sum(tf) FROM unnest(lexemes, tfs) held(lexeme, tf)
			WHERE lexeme = word OR (open AND starts_with(lexeme, word))) AS tf
		FROM (SELECT DISTINCT operand[1] AS word, operand[2] IS NOT NULL AS prefix
				FROM regexp_matches(words::text, '''([^'']*)''(:[*])?', 'g') operand) operands,
			LATERAL (SELECT false, idf(corpus['n'], corpus['df'][word]) WHERE NOT prefix
				UNION ALL SELECT open, idf(corpus['n'], corpus['prefixes'][word]) / 2
				FROM unnest('{t,f}'::boolean[]) open WHERE prefix) shares(open, weight)
		GROUP BY word, open
	LOOP
		score := score - coalesce(share(corpus['k1']::float8, corpus['b']::float8, corpus['n']::float8,
			(corpus->>'length')::float8, term.weight, term.tf, dl), 0);
	END LOOP;
	RETURN score;
END $$;

-- Whether a document holds a word, or one that is no stop word and is spelled in some way.
CREATE FUNCTION has_word(config regconfig, simple regconfig, document text, word text, spellings text)
RETURNS boolean LANGUAGE sql IMMUTABLE STRICT
RETURN to_tsvector(config, document) @@ plainto_tsquery(config, word) OR EXISTS (
	SELECT FROM unnest(to_tsvector(simple, document))
	WHERE lexeme ~ spellings AND to_tsvector(config, lexeme) <> '');

CREATE FUNCTION has_near(simple regconfig, document text, one text, other text, distance int, ordered boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE STRICT
RETURN EXISTS (
	SELECT FROM unnest(to_tsvector(simple, document)) a, unnest(a.positions) p,
		unnest(to_tsvector(simple, document)) b, unnest(b.positions) q
	WHERE a.lexeme ~ one AND b.lexeme ~ other AND abs(q - p) <= distance + 1 AND (q > p OR NOT ordered));

CREATE FUNCTION joined_words(config regconfig, one text, other text) RETURNS tsvector LANGUAGE sql IMMUTABLE
RETURN CASE WHEN one IS NOT NULL OR other IS NOT NULL THEN
	to_tsvector(config, coalesce(one, '')) || 'gap:99' || to_tsvector(config, coalesce(other, '')) END;

-- The lexemes of each kind of document. No phrase spans two elements of an array.
CREATE FUNCTION words_of(config regconfig, document text) RETURNS tsvector LANGUAGE sql IMMUTABLE
RETURN to_tsvector(config, document);

CREATE FUNCTION words_of(config regconfig, document tsvector) RETURNS tsvector LANGUAGE sql IMMUTABLE
RETURN document;

CREATE FUNCTION words_of(config regconfig, document text[]) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
	words tsvector := '';
	line text;
BEGIN
	FOREACH line IN ARRAY document LOOP
		words := words || 'gap:99' || coalesce(to_tsvector(config, line), '');
	END LOOP;
	RETURN ts_delete(words, 'gap');
END $$;

-- The edits between two words, where a swap of neighbours is one; or between the first and the
-- nearest start of the second.
CREATE FUNCTION edits(typed text, word text, prefix boolean) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
	a text[] := string_to_array(typed, NULL);
	b text[] := string_to_array(word, NULL);
	d int[] := array_fill(0, ARRAY[length(typed) + 1, length(word) + 1], '{0,0}');
BEGIN
	FOR i IN 0 .. length(typed) LOOP
		FOR j IN 0 .. length(word) LOOP
			d[i][j] := CASE WHEN i = 0 OR j = 0 THEN i + j ELSE
				least(d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + (a[i] <> b[j])::int,
					CASE WHEN a[i] = b[j - 1] AND a[i - 1] = b[j] THEN d[i - 2][j - 2] + 1 END) END;
		END LOOP;
	END LOOP;
	RETURN (SELECT min(d[length(typed)][j]) FROM generate_series(0, length(word)) j WHERE prefix OR j = length(word));
END $$;

CREATE FUNCTION websearches(config regconfig, queries text[]) RETURNS tsquery[]
LANGUAGE sql IMMUTABLE STRICT
RETURN ARRAY(SELECT websearch_to_tsquery(config, query) FROM unnest(queries) query);

CREATE FUNCTION minus_shared(a anyarray, b anyarray) RETURNS float8 LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
	RETURN (SELECT -count(DISTINCT element) FROM unnest(a) element WHERE element = ANY (b));
END $$;
SQL
}

sub corpora_sql
{
	my (@corpora) = @_;
	my @rows = map {
		my $by_position = $_->{config} =~ /^gpu_/ && !$_->{stored} ? 'true' : 'false';
		"('$_->{name}', \$\$SELECT statistics_of(ARRAY(SELECT words_of('$_->{config}', $_->{text})"
		  . " FROM $_->{from} AND $_->{text} IS NOT NULL), $by_position, $_->{k1}, $_->{b})\$\$)"
	} @corpora;
	return both('', 'DELETE FROM corpora; INSERT INTO corpora VALUES ' . join(', ', @rows));
}

sub count_sql
{
	return both('', 'UPDATE corpora SET statistics = counted(query) WHERE statistics IS NULL');
}

# Has each statement count for itself whatever some tables, their parents or their parts are in.
sub forget_sql
{
	my (@tables) = @_;
	my $names = join '|', map { /^(docs|notes)$/ ? ($_, 'united') : s/_.*//r } @tables;
	return both('', "UPDATE corpora SET statistics = NULL WHERE statistics IS NOT NULL AND name ~ '$names'");
}

# Has a query count its statistics when it runs. A trigger plans under its caller's older snapshot.
sub counting_late
{
	my ($sql) = @_;
	return $sql =~ s/\bcorpus\(('[^']*')\)/(SELECT counted(query) FROM public.corpora WHERE name = $1)/gr;
}

# A document is a column with a config, and a search is an expression of type search or tsquery.
sub tsquery_of
{
	my ($document, $search) = @_;
	return $search->{sql} if $search->{type} eq 'tsquery';
	return "websearch_to_tsquery('$document->{config}', $search->{sql})";
}

sub matches
{
	my ($document, $tsquery) = @_;
	return "(words_of('$document->{config}', $document->{sql}) @@ $tsquery)";
}

sub bm25
{
	my ($document, $tsquery) = @_;
	return
	  "bm25(corpus('$document->{corpus}'), words_of('$document->{config}', $document->{sql}), scored($tsquery))";
}

1;
