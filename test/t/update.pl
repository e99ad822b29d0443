# ALTER EXTENSION UPDATE from 0.1.0, and the time between installing this library and that command.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('update', conf => 'autovacuum = off');

# Between them these call every function and operator that 0.1.0 has for users.
my @queries = split /\n/, <<'END';
SELECT id FROM t WHERE body @@@ 'cats w1'
SELECT id FROM t WHERE body @@@ 'w2 & cat'::tsquery AND next < 20
SELECT id FROM t WHERE body @@@ ANY ('{w1, w2}'::text[])
SELECT id FROM t WHERE body @@@ gpu_websearch('english', 'w3')
SELECT id FROM t WHERE body @@@ gpu_bind(gpu_query('t_body', 'cat'::tsquery), 'w4')
SELECT count(*) FROM t WHERE body @@@ 'cats'
SELECT next % 2, count(*) FROM t WHERE body @@@ 'w1' GROUP BY 1
SELECT id, body <#> 'w1 cats' FROM t ORDER BY 2, id LIMIT 3
SELECT id FROM t ORDER BY body <#> 'w2'::tsquery, id LIMIT 3
SELECT id FROM t ORDER BY body <#> gpu_query('t_body', 'w3'), id LIMIT 3
SELECT id, tags <#> '{1, 2}' FROM t ORDER BY 2, id LIMIT 3
SELECT id FROM t WHERE words @@ 'w1' AND tags && '{1}' AND name LIKE '%me1%'
SELECT query::text FROM saved
SELECT id FROM t, saved WHERE body @@@ query
SELECT id, score FROM gpu_search('t_body', '{w1}', 50)
SELECT * FROM gpu_postings('t_body', '{w1}')
SELECT * FROM gpu_posting_tids('t_body', '{w1}')
SELECT * FROM gpu_lexemes('english', 'The cats')
SELECT * FROM gpu_arguments() AS a(word text) WHERE word = 'cat'
SELECT id, distance FROM gpu_fuzzy('t_name', '{name12}', 1)
SELECT score FROM gpu_similar('t_point', gpu_probes('{1, 1}'), 3)
SELECT gpu_probes_covering('t_point', '{1, 1}', 0.5)
SELECT gpu_lsh_euclidean('{1, 2}', 1, 4), gpu_lsh_cosine('{1, 2}', 4)
SELECT gpu_euclidean_distance('{1, 2}', '{2, 4}'), gpu_cosine_distance('{1, 2}', '{2, 1}')
SELECT gpu_bands(gpu_minhash(gpu_shingles('a b c d'), 8))
SELECT * FROM gpu_match('t', '(a)->(b)->(c)') AS m(a int, c int)
SELECT gpu_count('t_graph', '(a)->(b)')
SELECT count(*) FROM t a JOIN t b ON b.id = a.next JOIN t c ON c.id = b.next
SELECT gpu_index_check('t_body'), gpu_prewarm('t_graph') > 0
SELECT sum(rows) FROM gpu_index_segments('t_name')
SELECT count(*) FROM gpu_index_status, gpu_index_engine_status()
SELECT count(*) FROM gpu_index_resident, gpu_index_engine_cache() WHERE false
END

my $tables = <<'END';
CREATE TABLE t (id int, next int, body text, words tsvector, tags int[], name text, point int[]);
CREATE PROCEDURE fill(first int) LANGUAGE sql AS $$
    INSERT INTO t SELECT n, n * 7 % 41, 'cats w' || n % 5, ('w' || n % 3)::tsvector, ARRAY[n % 3, n % 4],
                         'name' || n, ARRAY[n % 2, n % 3]
    FROM generate_series(first, first + 19) n $$;
CALL fill(1);
CREATE INDEX t_body ON t USING gpu (body, next) INCLUDE (id) WITH (config = 'english');
CREATE INDEX t_name ON t USING gpu (name gpu_trgm_ops, words, tags) INCLUDE (id);
CREATE INDEX t_point ON t USING gpu (point gpu_position_ops);
CREATE INDEX t_graph ON t USING gpu_graph (id, next);
CALL fill(21);
CREATE TABLE saved AS SELECT gpu_query('t_body', 'cats w2') AS query;
END

# A query's rows in order, or its error.
sub outcome
{
	my ($database, $query) = @_;
	my ($status, $rows, $error) = $node->psql($database, "SET enable_seqscan = off; $query");

	return $status == 0 ? join "\n", sort split /\n/, $rows : "failed: $error";
}

$node->safe_psql('postgres', "$tables; CREATE DATABASE old");
$node->safe_psql('old', "CREATE EXTENSION gpu_index VERSION '0.1.0'; $tables");

my @uncalled = grep { "@queries" !~ /\b$_\(/ } split /\n/, $node->safe_psql('old', <<'END');
SELECT DISTINCT proname FROM pg_proc p
WHERE probin LIKE '%gpu_index' AND 'internal'::regtype <> ALL (proargtypes)
  AND NOT EXISTS (SELECT FROM pg_operator WHERE oprcode = p.oid)
  AND NOT EXISTS (SELECT FROM pg_type WHERE p.oid IN (typinput, typoutput, typsend))
END
is("@uncalled", '', 'the queries call every function');

my @expected = map { outcome('postgres', $_) } @queries;
is(join('', grep { /^failed/ || $_ eq '' } @expected), '', 'a fresh installation answers them');

for my $i (0 .. $#queries)
{
	my $found = outcome('old', $queries[$i]);

	$found = $expected[$i] if $found =~ /ERROR.*ALTER EXTENSION gpu_index UPDATE/s;
	is($found, $expected[$i], "before the update: $queries[$i]");
}

my @views = map { "CREATE VIEW views.v$_ AS SELECT r::text FROM ($queries[$_]) r;" } 0 .. $#queries;
$node->safe_psql($_, "CREATE SCHEMA views; @views") for qw(old postgres);
$node->safe_psql('old', <<'END');
CREATE SCHEMA kept;
CREATE TABLE kept.mail (body text) PARTITION BY HASH (body);
CREATE TABLE kept.mail_0 PARTITION OF kept.mail FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO kept.mail VALUES ('info@example.org');
CREATE INDEX mail_body ON kept.mail USING gpu (body);
END
is(($node->psql('old', 'ALTER EXTENSION gpu_index UPDATE'))[2], '', 'the update runs without a message');

# Only gpu_english finds a part of an address.
my $parts = "SELECT body @@@ 'info', body @@@ 'info\@example.org' FROM kept.mail";
is($node->safe_psql('old', "REINDEX INDEX CONCURRENTLY kept.mail_body; $parts"),
	'f|t', 'an index of the former default keeps english');
my ($kept) = run_command([ 'pg_dump', '--schema=kept', $node->connstr('old') ]);
is($node->safe_psql('old', "DROP SCHEMA kept CASCADE;\n$kept;\nRESET ALL; $parts") =~ s/^\n//r,
	'f|t', 'also through a dump');
is($node->safe_psql('old', "DROP INDEX kept.mail_body; CREATE INDEX ON kept.mail USING gpu (body); $parts"),
	't|t', 'and a new one has gpu_english');
$node->safe_psql('old', 'DROP SCHEMA kept CASCADE');

my $everything = join '', map { "SELECT array_agg(r ORDER BY r::text) FROM $_ r;" }
  map { ("($queries[$_])", "views.v$_") } 0 .. $#queries;
$node->safe_psql($_, 'CALL fill(41)') for qw(old postgres);
is_deeply(
	[ split /\n/, $node->safe_psql('old', $everything) ],
	[ split /\n/, $node->safe_psql('postgres', $everything) ],
	'afterwards the indexes take writes, and queries and old views answer');

# A binary upgrade's dump spells out each member with its flags, comment and privileges.
sub members
{
	my ($database) = @_;

	$node->safe_psql($database, 'DROP SCHEMA views CASCADE; DROP TABLE t, saved; DROP PROCEDURE fill');

	my ($dump) = run_command([ 'pg_dump', '--binary-upgrade', '--schema-only', $node->connstr($database) ]);

	$dump =~ s/^(--|\\|SELECT pg_catalog\.binary_upgrade_set_next).*\n//gm;
	$dump =~ s/relfrozenxid = .*//g;
	return [ sort map { s/\s+/ /gr =~ s/^ //r } split /;\n/, $dump ];
}

my $fresh = members('postgres');
ok((grep { /^COMMENT ON FUNCTION public.gpu_search/ } @$fresh), 'the dump lists the members');
is_deeply(members('old'), $fresh, 'the updated objects are those of a fresh installation');

done_testing();
