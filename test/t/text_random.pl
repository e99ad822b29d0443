# Random rankings and counts agree with a sequential scan, bit for bit, while the table changes.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('random', conf => "autovacuum = off\ngpu_index.pending_limit = '8kB'");
srand seed();

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub any_of
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub word
{
	return any_of(qw(the cats dog hash tables unheard), map { 'w' . int(300**rand) } 1 .. 6);
}

sub search
{
	my @parts = map { any_of(word(), word(), '-' . word(), '"' . word() . ' ' . word() . '"') }
	  0 .. any_of(0, 1, 2, 3, 12);
	return q{'} . join(any_of(' ', ' or ', ' or '), @parts) . q{'} if rand() > 0.1;
	return q{'w} . int(1 + rand 29) . q{:* | cat'::tsquery};
}

sub term
{
	my ($search) = @_;
	my $term = '(' . any_of('title', 'body', 'body') . " <#> $search)";
	$term = "coalesce($term, 0)" if rand() < 0.3;
	return any_of($term, $term, rand(5) . " * $term");
}

sub condition
{
	my ($search) = @_;
	my @conditions = (
		"body \@\@\@ $search", 'title @@@ ' . search(),
		"(title \@\@\@ $search OR body \@\@\@ $search)", 'category < ' . int(rand 10),
		'category IS NULL', 'title IS NULL', 'flag', "tag = ANY ('{tag0,tag1}')", 'id % 3 = 1',
		'NOT body @@@ ' . search(), 'id < ' . int(rand 100),
		q{body @@@ ANY (ARRAY['} . word() . q{', '} . word() . q{'])});
	return join ' AND ', any_of('true', 'true', "body \@\@\@ 'cat or w1'"),
	  map { any_of(@conditions) } 1 .. rand 3;
}

sub statement
{
	my $search = search();
	my $table = any_of(qw(docs apart));
	my $where = 'WHERE ' . condition($search);
	my $score = join ' + ', map { term(any_of($search, search())) } 0 .. any_of(0, 0, 1, 2);
	$score .= ' + 0 * ' . term($search) =~ s/^[\d.]+ \* //r if rand() < 0.1;
	my $nulls = any_of('', 'NULLS FIRST', 'NULLS LAST');
	my $limit = 'LIMIT ' . any_of(1, 10, 10, 33, 200, 5000) . ' OFFSET ' . any_of(0, 0, 7);
	my $facet = any_of(qw(category tag flag));
	my $join = any_of('JOIN', 'LEFT JOIN', 'RIGHT JOIN');

	$where .= " AND $score < -" . int rand 5 if rand() < 0.1;
	my $from = "FROM $table $where";
	return any_of(
		"SELECT id, $score $from ORDER BY 2 $nulls, 1 $limit",
		"SELECT id, -($score), day $from ORDER BY 2 DESC $nulls, 1 $limit",
		"SELECT score + 0 FROM (SELECT $score $from ORDER BY 1 $nulls $limit) best (score)",
		"SELECT id, ($score) * id $from ORDER BY 2, 1 $limit",
		"SELECT $facet, min(($score) + 0), count($score) $from GROUP BY 1 ORDER BY 1",
		"SELECT id, word, $score FROM $table $join words ON kind = category $where ORDER BY 1, 2",
		"SELECT word, id FROM words $join $table ON body \@\@\@ word $where ORDER BY 1, 2 $limit",
		"SELECT $facet, count(*) $from GROUP BY 1 ORDER BY 1",
		"SELECT $score, grouping($score), count(*) $from GROUP BY ROLLUP (1) ORDER BY 1, 2",
		"SELECT DISTINCT ON ($facet) id, $score $from ORDER BY $facet, 2, 1",
		"SELECT id, rank() OVER (ORDER BY $score $nulls) $from ORDER BY 2, 1 $limit",
		"SELECT array_agg(id ORDER BY $score, id) FILTER (WHERE $score < -1) $from",
		"SELECT $score, id $from UNION SELECT 0, kind FROM words ORDER BY 1, 2 $limit",
		"SELECT kind, id, score FROM words FULL JOIN (SELECT id, coalesce($score, 1) AS score $from)"
		  . ' found ON id = kind ORDER BY 1, 2');
}

query(slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql"));
query(
	q{
	CREATE TABLE docs AS TABLE made_up;
	CREATE INDEX ON docs USING gpu (title, body, category, tag gpu_value_ops, flag) INCLUDE (id);
	CREATE TABLE apart AS TABLE made_up;
	CREATE INDEX ON apart USING gpu (title, flag);
	CREATE INDEX ON apart USING gpu (body, category) INCLUDE (id);
	CREATE INDEX ON apart (id);
	CREATE TABLE words AS SELECT n AS kind, 'w' || 9 * n AS word FROM generate_series(3, 12) n;
	ANALYZE;
});

for my $round (1 .. 4 * scale())
{
	my $statements = join ', ', map { '$$' . statement() . '$$' } 1 .. 70;
	my $bitmaps = $round % 4 < 2 ? 'off' : 'on';
	my $some = 'id % 9 = ' . int rand 9;

	is( query(
			qq{
			SET enable_seqscan = off;
			SET enable_bitmapscan = $bitmaps;
			SELECT statement FROM unnest(ARRAY[$statements]) statement, try(statement) WHERE NOT same}),
		'',
		"round $round");
	for my $table (qw(docs apart))
	{
		query(
			qq{
			UPDATE $table SET body = prose(id + $round, 20), flag = NOT flag WHERE $some;
			INSERT INTO $table SELECT id + 1000 * $round, title, body, category, tag, flag, day
			FROM made_up WHERE $some;
			DELETE FROM $table WHERE id % 11 = $round % 11 AND flag;
		});
		query("VACUUM $table") if $round % 2 == 0;
	}
}

done_testing();
