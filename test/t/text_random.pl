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
		'category IS NULL', 'title IS NULL', 'flag', "tag = ANY ('{tag0,tag1}')", 'id % 3 = 1');
	return join ' AND ', 'true', map { any_of(@conditions) } 1 .. rand 3;
}

sub statement
{
	my $search = search();
	my $from = 'FROM docs WHERE ' . condition($search);
	my $score = join ' + ', map { term(any_of($search, search())) } 0 .. any_of(0, 0, 1, 2);
	$score .= ' + 0 * ' . term($search) =~ s/^[\d.]+ \* //r if rand() < 0.1;
	my $nulls = any_of('', 'NULLS FIRST', 'NULLS LAST');
	my $limit = 'LIMIT ' . any_of(1, 10, 10, 33, 200, 5000) . ' OFFSET ' . any_of(0, 0, 7);
	my $facet = any_of(qw(category tag flag));

	$from .= " AND $score < -" . int rand 5 if rand() < 0.1;
	return any_of(
		"SELECT id, $score $from ORDER BY 2 $nulls, 1 $limit",
		"SELECT id, -($score), day $from ORDER BY 2 DESC $nulls, 1 $limit",
		"SELECT $score $from ORDER BY 1 $nulls $limit",
		"SELECT $facet, count(*) $from GROUP BY 1 ORDER BY 1");
}

query(slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql"));
query(
	q{
	CREATE TABLE docs AS TABLE made_up;
	CREATE INDEX ON docs USING gpu (title, body, category, tag gpu_value_ops, flag) INCLUDE (id);
	ANALYZE docs;
});

for my $round (1 .. 4 * scale())
{
	my $statements = join ', ', map { '$$' . statement() . '$$' } 1 .. 50;
	my $some = 'id % 9 = ' . int rand 9;

	is( query(
			qq{
			SET enable_seqscan = off;
			SET enable_bitmapscan = off;
			SELECT statement FROM unnest(ARRAY[$statements]) statement, try(statement) WHERE NOT same}),
		'',
		"round $round");
	query(
		qq{
		UPDATE docs SET body = prose(id + $round, 20), flag = NOT flag WHERE $some;
		INSERT INTO docs SELECT id + 1000 * $round, title, body, category, tag, flag, day
		FROM made_up WHERE $some;
		DELETE FROM docs WHERE id % 11 = $round % 11 AND flag;
	});
	query('VACUUM docs') if $round % 2 == 0;
}

done_testing();
