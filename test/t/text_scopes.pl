# @@@ and <#> find their own table's index wherever they stand: in a statement that the first pass
# sees, in a connection's first statement, and in an inlined SQL function.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('scopes', conf => 'autovacuum = off');

# Both tables hold text in their second column, and their indexes disagree on "cats".
$node->safe_psql('postgres', slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql"));
$node->safe_psql(
	'postgres', q{
	CREATE TABLE docs AS SELECT id, body FROM made_up WHERE id <= 100;
	ALTER TABLE docs ADD PRIMARY KEY (id);
	CREATE INDEX ON docs USING gpu (body) WITH (config = 'simple');
	CREATE TABLE decoy AS SELECT id, title FROM made_up WHERE id <= 80;
	CREATE INDEX ON decoy USING gpu (title);
	CREATE TABLE parts (LIKE docs) PARTITION BY RANGE (id);
	CREATE TABLE early PARTITION OF parts FOR VALUES FROM (0) TO (50) PARTITION BY HASH (id);
	CREATE TABLE early_0 PARTITION OF early FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE TABLE late PARTITION OF parts DEFAULT;
	INSERT INTO parts TABLE docs;
	CREATE INDEX ON parts USING gpu (body) WITH (config = 'simple');
	CREATE TABLE old AS SELECT id, body FROM docs WHERE id < 20;
	CREATE TABLE new AS SELECT id, body FROM docs WHERE id >= 20;
	CREATE INDEX ON old USING gpu (body) WITH (config = 'simple');
	CREATE INDEX ON new USING gpu (id, body) WITH (config = 'simple');
	CREATE TABLE scores AS SELECT body, score
	FROM docs JOIN bm25('TABLE docs', '{cats}', config => 'simple') USING (id);
	CREATE FUNCTION score_of(text) RETURNS float8 LANGUAGE plpgsql STABLE STRICT
	AS 'BEGIN RETURN (SELECT min(score) FROM scores WHERE body = $1); END';
	ANALYZE;
});

# Each search, and what it means without the extension.
my %searches = (
	match => [ q{(%s @@@ 'cats')}, q{(to_tsvector('simple', %s) @@ 'cats')} ],
	any => [ q{(%s @@@ ANY ('{cats}'))}, q{(to_tsvector('simple', %s) @@ 'cats')} ],
	rank => [ q{(%s <#> 'cats' < -0.95)}, q{(score_of(%s) > 0.95)} ]);

# Each gives some integers. [x] stands for a search of x.
my @reads = (
	'SELECT id FROM docs WHERE [body]',
	'SELECT id FROM decoy o WHERE id < 0 OR EXISTS (SELECT FROM docs d WHERE d.id = o.id AND [d.body])',
	'SELECT id * (EXISTS (SELECT FROM docs d WHERE d.id = o.id AND [d.body]))::int
		FROM (SELECT id FROM decoy ORDER BY id LIMIT 50) o',
	q{SELECT id FROM docs o WHERE [body] AND
		(id < 0 OR EXISTS (SELECT FROM decoy d WHERE d.id = o.id AND d.title <> ''))},
	'SELECT id FROM parts o WHERE [o.body] AND
		(id < 0 OR EXISTS (SELECT FROM docs d WHERE d.id = o.id + 1 AND [d.body]))',
	'SELECT id FROM decoy WHERE id NOT IN (SELECT id FROM docs WHERE [body])',
	'SELECT (SELECT count(*)::int FROM docs d,
		LATERAL (SELECT * FROM generate_series(1, [d.body]::int)) s WHERE d.id > o.id) FROM decoy o',
	'SELECT [body]::int FROM docs UNION ALL SELECT 7',
	'SELECT c.id FROM parts a LEFT JOIN parts b ON b.id = a.id
		LEFT JOIN parts c ON c.id = b.id AND [b.body]',
	'SELECT id FROM parts ORDER BY [body] DESC, id LIMIT 20',
	'SELECT id FROM (TABLE old UNION ALL TABLE new) u WHERE [body]',
	'SELECT id FROM (TABLE old UNION TABLE new) u WHERE [body]',
	'WITH c AS MATERIALIZED (TABLE docs) SELECT count(*)::int FROM c GROUP BY [body]',
	'WITH RECURSIVE r AS (SELECT id, body FROM docs UNION SELECT id + 100, body FROM r
		WHERE id < 200 AND [body]) SELECT id FROM r',
	'SELECT count(*)::int FROM docs GROUP BY ROLLUP ([body], id % 2)',
	'SELECT (count(*) FILTER (WHERE [body]) OVER (ORDER BY id))::int FROM docs',
	'SELECT max([body]::int + id) FROM docs',
	'SELECT id FROM decoy LEFT JOIN (SELECT id, coalesce([body], false) AS hit FROM docs) d USING (id)
		WHERE hit IS NOT FALSE',
	'SELECT id FROM docs, LATERAL (SELECT WHERE [body] LIMIT 1) found',
	'SELECT id FROM docs, LATERAL (VALUES ([body]), (false)) v(hit) WHERE hit',

	# By the time that these subqueries are planned, the outer column has become a parameter.
	'SELECT (SELECT [body]::int) FROM docs',
	'SELECT (SELECT count(*)::int FROM decoy WHERE id < 3 AND [d.body]) FROM docs d',
	'SELECT (SELECT 1 WHERE [d.body]) FROM parts d',
	'SELECT (SELECT (SELECT max(o.id * [d.body]::int) FROM decoy o WHERE o.id < p.id)
		FROM decoy p WHERE p.id = 3) FROM docs d',
	'SELECT id FROM docs d WHERE id < 0 OR EXISTS (SELECT FROM decoy o WHERE o.id = d.id AND [d.body]
		AND o.id NOT IN (SELECT id + 1 FROM old WHERE id > d.id AND [old.body]) OFFSET 0)');

my @writes = (
	'UPDATE docs SET id = id WHERE [body] RETURNING id',
	'DELETE FROM parts USING decoy WHERE parts.id = decoy.id RETURNING parts.id * [body]::int',
	'INSERT INTO docs SELECT id + 500, body FROM old RETURNING id * [body]::int',
	'INSERT INTO docs TABLE new ON CONFLICT (id) DO UPDATE SET body = docs.body
		WHERE [excluded.body] AND [docs.body] RETURNING id');

my $load = q{LOAD 'gpu_index';};

sub with_search
{
	my ($shape, $search) = @_;
	return $shape =~ s/\[([\w.]+)\]/sprintf $search, $1/ger;
}

# The sorted rows of some statements in a new connection, or their error. Their writes are undone.
sub outcome
{
	my ($sql) = @_;
	my $vacuum = $sql =~ /INSERT|UPDATE/ ? 'VACUUM docs' : '';
	my (undef, $rows, $error) = $node->psql('postgres', "BEGIN; $sql; ROLLBACK; $vacuum");
	return $error || join ',', sort split /\n/, $rows;
}

sub check_ways
{
	my ($shape, $kind, %ways) = @_;
	my ($sql, $oracle) = map { with_search($shape, $_) } @{ $searches{$kind} };
	my $expected = outcome($oracle);

	BAIL_OUT("$oracle: $expected") if $expected !~ /^[\d,]*\d[\d,]*$/;
	for my $way (sort keys %ways)
	{
		is(outcome($ways{$way} =~ s/STATEMENT/$sql/r), $expected, "$way: $sql");
	}
	return;
}

# A stored query has lost its Vars' places in the text, by which their scopes are told apart.
my %plain = (loaded => "$load STATEMENT", first => 'STATEMENT');
my %inlined = (inlined => "$load CREATE FUNCTION f() RETURNS SETOF int LANGUAGE sql STABLE
	BEGIN ATOMIC STATEMENT; END; SELECT * FROM f()");
for my $kind (sort keys %searches)
{
	check_ways($_, $kind, %plain, %inlined) for @reads;
	check_ways($_, $kind, %plain) for @writes;
	check_ways('MERGE INTO docs USING decoy ON docs.id = decoy.id WHEN MATCHED AND [body] THEN DELETE;
		SELECT id FROM docs', $kind, %plain);
}

# An index for each language. WHERE chooses for the row that a statement finds, not for the new one.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE pages AS SELECT 1 AS id, 'fr' AS lang, 'chevaux' AS body;
	CREATE INDEX ON pages USING gpu (body) WITH (config = 'english') WHERE lang = 'en';
	CREATE INDEX ON pages USING gpu (body) WITH (config = 'french') WHERE lang = 'fr'});
for my $start ('', $load)
{
	my $move = "$start UPDATE pages SET lang = 'en' WHERE lang = 'fr'";
	my $merge = "$start MERGE INTO pages USING docs ON lang = 'fr' AND docs.id = 1 WHEN MATCHED THEN UPDATE SET lang = 'en'";

	is(outcome("$move AND body @@@ 'cheval' RETURNING id"), 1, 'the row found');
	like(outcome("$move RETURNING body @@@ 'cheval'"), qr/several gpu indexes/, 'the row written');
	like(outcome("$merge RETURNING pages.body @@@ 'cheval'"), qr/several gpu indexes/, 'by MERGE')
	  if $node->pg_version >= 17;
	is(outcome("$move RETURNING old.body @@@ 'cheval'"), 't', 'the old row') if $node->pg_version >= 18;
}

# A first statement is bound after its views have been merged into it.
$node->safe_psql(
	'postgres', q{
	CREATE ROLE reader;
	CREATE TABLE notes AS SELECT id, body, id % 2 = 0 AS secret FROM docs;
	CREATE INDEX ON notes USING gpu (body) WHERE secret;
	CREATE VIEW marked AS SELECT body, secret AND id < 9 AS early FROM notes;
	CREATE VIEW lent AS SELECT count(body <#> 'cats') > 0 AS scored FROM notes WHERE secret;
	GRANT SELECT ON marked, lent TO reader});
for my $start ('SET ROLE reader;', "$load SET ROLE reader;")
{
	like(outcome("$start SELECT body <#> 'cats' FROM marked WHERE early"), qr/permission denied/, 'a computed column');
	like(outcome("ALTER TABLE notes ADD early bool GENERATED ALWAYS AS (secret AND id < 9);
		GRANT SELECT (body, early) ON notes TO reader; $start SELECT body <#> 'cats' FROM notes WHERE early"),
		qr/permission denied/, 'a virtual column') if $node->pg_version >= 18;
	is(outcome("$start TABLE lent"), 't', "a view's own condition lends a partial index's statistics");
}

# Nothing loads the library while this is planned. Its cached plan must not keep the error.
$node->psql(
	'postgres', q{PREPARE put AS INSERT INTO docs VALUES (999, 'cats') RETURNING body @@@ ANY ('{cats}');
	BEGIN; EXECUTE put; ROLLBACK; BEGIN; EXECUTE put; ROLLBACK; VACUUM docs},
	on_error_stop => 0, stdout => \my $repeated, stderr => \my $refusal);
like($refusal, qr/could not determine which gpu index/, "ANY on a first statement's new row is refused");
is($repeated, 't', 'and works when repeated');

if ($node->pg_version >= 17)
{
	my $merge = q{MERGE INTO docs USING to_tsquery('simple', 'cats') q ON id < 50
		WHEN MATCHED THEN DELETE WHEN NOT MATCHED BY SOURCE THEN DELETE RETURNING id * (%s)::int};

	is( outcome($load . sprintf $merge, 'body @@@ q'),
		outcome(sprintf $merge, q{to_tsvector('simple', body) @@ q}),
		'a row with no source has no search');
}
if ($node->pg_version >= 18)
{
	$node->safe_psql(
		'postgres', q{
		CREATE INDEX ON docs USING gpu (lower(body)) WITH (config = 'simple');
		CREATE VIEW lowered AS SELECT id, lower(body) AS body FROM docs});
	check_ways('DELETE FROM lowered RETURNING id * [old.body]::int', $_, %plain) for qw(match any);
}

done_testing();
