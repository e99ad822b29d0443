# Random queries and posting lists over a real dictionary equal what to_tsvector and @@ give.
# Every sixteenth entry is used, or all of them when GPU_INDEX_TEST_SCALE is above 1.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use IO::Uncompress::Gunzip qw(gunzip);
use Test::More;

my $path = $ENV{GCIDE} // '/usr/share/dictd/gcide.dict.dz';
my $stride = scale() > 1 ? 1 : 16;
my $clients = scale() > 1 ? 12 : 2;

my $node = new_node('gcide', conf => "shared_buffers = 256MB\nautovacuum = off\njit = off");

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

sub load_dictionary
{
	my ($text, $rows) = ('', '');
	my $id = 0;

	gunzip($path => \$text) or BAIL_OUT("cannot read $path; install dict-gcide or set GCIDE");
	for my $entry (split /\n\n(?=\S)/, $text)
	{
		next if $id++ % $stride;
		$entry =~ tr/\\\n\t\r/ /;
		$rows .= "$id\t$entry\n";
	}
	sql("CREATE TABLE entries (id int, body text);\n"
		  . "COPY entries FROM STDIN (ENCODING 'LATIN1');\n$rows\\.\n");
	return;
}

# A tsvector keeps 255 positions of a word, so it cannot judge phrases in rows that reach that.
sub make_oracle
{
	sql(q{
		SET parallel_setup_cost = 0;
		SET parallel_tuple_cost = 0;
		SET max_parallel_workers_per_gather = 8;
		DROP TABLE IF EXISTS oracle, lists;
		CREATE TABLE oracle AS
		SELECT id, vector, EXISTS (SELECT FROM unnest(vector) WHERE cardinality(positions) = 255) AS cut
		FROM docs, to_tsvector('english', body) vector;
		CREATE INDEX ON oracle USING gin (vector);
		CREATE INDEX ON oracle (id) WHERE cut;
		CREATE TABLE lists AS
		SELECT lexeme, array_agg(id::bigint ORDER BY id) AS ids,
			array_agg(cardinality(positions) ORDER BY id) AS freqs
		FROM oracle, unnest(vector) WHERE lexeme IN (SELECT lexeme FROM terms) GROUP BY 1;
		ANALYZE oracle;
	});
	return;
}

sub compare
{
	my ($when) = @_;

	sql('TRUNCATE outcomes');
	$node->pgbench(
		"--no-vacuum --client=$clients --jobs=$clients --transactions=1",
		0, [], [], "queries run $when",
		{   "compare $when" => "INSERT INTO outcomes SELECT n, c.* FROM queries q, compare(q) c "
			  . "WHERE n % $clients = :client_id;\n" });
	is(sql('SELECT queries FROM outcomes JOIN queries USING (n) WHERE NOT same LIMIT 5'),
		'', "no query differs $when");
	is(sql('SELECT count(*), count(*) FILTER (WHERE matches > 0) > 500 FROM outcomes'),
		'1000|t', "most of 1000 queries find rows $when");
	is( sql(q{
			SELECT count(*), count(*) FILTER (WHERE p.ids <> coalesce(l.ids, '{}')
				OR ARRAY(SELECT least(f, 255) FROM unnest(p.freqs) f) <> coalesce(l.freqs, '{}'))
			FROM gpu_postings('docs_body', ARRAY(SELECT word FROM terms)) p
				LEFT JOIN lists l ON l.lexeme = (ts_lexize('english_stem', p.term))[1]}),
		'1000|0',
		"1000 posting lists are equal $when");
	return;
}

load_dictionary();
sql('SELECT setseed(1.0 / ' . seed() . ');' . q{
	CREATE TABLE docs AS TABLE entries;
	CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id) WITH (config = 'english');

	-- Six neighboring words from each of 1000 entries.
	CREATE TABLE samples AS
	SELECT row_number() OVER () AS n, words[start : start + 5] AS w
	FROM (SELECT body FROM docs WHERE length(body) > 200 ORDER BY random() LIMIT 1000) d,
		LATERAL (SELECT ARRAY(SELECT m[1] FROM regexp_matches(body, '[A-Za-z]{2,}', 'g') m)) a (words),
		LATERAL (SELECT 1 + floor(random() * greatest(cardinality(words) - 5, 0))::int) s (start);

	CREATE TABLE terms AS SELECT w[3] AS word, (ts_lexize('english_stem', w[3]))[1] AS lexeme FROM samples;

	CREATE TABLE queries AS
	SELECT n, n % 2 = 0 AS web, format((ARRAY[
		'%s %s', '%s & (%s | %s)', '%s or %s or %s', '%s <-> %s', '%s %s -%s', '%1$s <2> %3$s',
		'"%s %s %s"', '%s:* & %s', '"%s %s" or %s %s', '(%s | %s) & !(%s & %s)', '%s -"%s %s"',
		'%s <-> !%s', '%s-%s', '(%1$s | %4$s) <-> %2$s:*', '%s', '(%s | !%s) & %s & !%s',
		'%s %s or %s %s or %s %s', '%s <-> %s <-> %s | %s'])[1 + n % 18], VARIADIC w || w) AS words
	FROM samples;
	UPDATE queries SET words = '-' || words WHERE n % 180 = 14;

	CREATE TABLE outcomes (n int, same boolean, matches int);
	CREATE FUNCTION compare(q queries, OUT same boolean, OUT matches int) LANGUAGE plpgsql
	SET enable_seqscan = off SET client_min_messages = warning AS $$
	DECLARE
		tree tsquery;
		skipped int[];
		expected int[];
		got int[];
	BEGIN
		tree := CASE WHEN q.web THEN websearch_to_tsquery('english', q.words)
			ELSE to_tsquery('english', q.words) END;
		skipped := ARRAY(SELECT id FROM oracle WHERE cut AND tree::text LIKE '%<%');
		expected := ARRAY(SELECT id FROM oracle WHERE vector @@ tree AND id <> ALL (skipped) ORDER BY 1);
		EXECUTE format('SELECT ARRAY(SELECT id FROM docs WHERE body @@@ %s)',
			CASE WHEN q.web THEN quote_literal(q.words) ELSE quote_literal(tree) || '::tsquery' END)
			INTO got;
		same := expected = ARRAY(SELECT id FROM unnest(got) id WHERE id <> ALL (skipped) ORDER BY 1);
		matches := cardinality(expected);
	END
	$$;
});

make_oracle();
compare('after the build');
is( sql(q{
		SELECT count(*) FROM docs JOIN oracle USING (id), unnest(tsvector_to_array(vector)) lexeme
		WHERE (body @@@ array_to_tsvector(ARRAY[lexeme])::text::tsquery) IS NOT TRUE}),
	'0',
	'every entry matches each of its lexemes without the index');

sql(q{
	UPDATE docs SET body = other.body FROM entries other
	WHERE other.id = docs.id + 48 AND docs.id % 11 = 0;
	UPDATE docs SET id = -id WHERE id % 13 = 0;
	DELETE FROM docs WHERE id % 7 = 0;
	INSERT INTO docs SELECT id + 1000000, left(body, 150) FROM entries WHERE id % 19 = 0;
});
make_oracle();
compare('after updates and deletes');

sql('VACUUM docs');
compare('after VACUUM');
is(sql(q{SELECT gpu_index_check('docs_body')}), 't', 'the index matches its table');

done_testing();
