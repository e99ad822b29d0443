# What the twins use in place of the extension's operators. None of it calls the extension.
package GpuIndex::Statements::Oracle;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Statements::Grammar qw(both);

our @EXPORT_OK = qw(oracle_sql corpora_sql count_sql forget_sql matches tsquery_of bm25);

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

CREATE FUNCTION statistics_of(documents tsvector[], k1 float8, b float8) RETURNS jsonb LANGUAGE sql
RETURN (
	SELECT jsonb_build_object('k1', k1, 'b', b, 'n', cardinality(documents), 'length', sum(occurrences),
		'df', jsonb_object_agg(lexeme, df))
	FROM (
		SELECT lexeme, count(*) AS df, sum(cardinality(positions)) AS occurrences
		FROM unnest(documents) document, unnest(document) GROUP BY lexeme) words);

-- Matches any word of a query that is not negated. No generated query nests a group in a negated one.
CREATE FUNCTION scored(query tsquery) RETURNS tsquery LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
	positive text := regexp_replace(query::text, '!(\( [^()]* \)|\S+)', '', 'g');
BEGIN
	RETURN replace(trim(regexp_replace(positive, '([ ()&|]|<[-0-9]+>)+', ' ', 'g')), ' ', '|');
END $$;

-- The manual's formula. It rounds to single precision where the index does, so that the two agree
-- on every tie and threshold.
CREATE FUNCTION share(k1 float8, b float8, n float8, length float8, df float8, tf real, dl real)
RETURNS real LANGUAGE sql IMMUTABLE
RETURN (ln(1 + (n - df + 0.5) / (df + 0.5)) * (k1 + 1))::real
	* (tf / (tf + ((k1 * (1 - b))::real + coalesce(k1 * b / (length / n), 0)::real * dl)));

CREATE FUNCTION bm25(corpus jsonb, document tsvector, words tsquery) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT COST 1000 AS $$
DECLARE
	lexemes text[];
	tfs int[];
	dl int;
	score float8 := 0;
BEGIN
	IF NOT document @@ words THEN
		RETURN 0;
	END IF;
	SELECT array_agg(lexeme), array_agg(cardinality(positions)), sum(cardinality(positions))
	INTO lexemes, tfs, dl FROM unnest(document);
	FOR i IN 1 .. cardinality(lexemes) LOOP
		IF array_to_tsvector(lexemes[i:i]) @@ words THEN
			score := score - share(corpus['k1']::float8, corpus['b']::float8, corpus['n']::float8,
				corpus['length']::float8, coalesce(corpus['df'][lexemes[i]]::float8, 0), tfs[i], dl);
		END IF;
	END LOOP;
	RETURN score;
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
			"('$_->{name}', \$\$SELECT statistics_of(ARRAY(SELECT to_tsvector('$_->{config}', $_->{text})"
		  . " FROM $_->{from} AND $_->{text} IS NOT NULL), $_->{k1}, $_->{b})\$\$)"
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
	return "(to_tsvector('$document->{config}', $document->{sql}) @@ $tsquery)";
}

sub bm25
{
	my ($document, $tsquery) = @_;
	return
	  "bm25(corpus('$document->{corpus}'), to_tsvector('$document->{config}', $document->{sql}), scored($tsquery))";
}

1;
