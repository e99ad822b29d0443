# Index files in format version 1 still open, answer and take writes.
#
# test/fixtures holds the files that the first release wrote for this table. Never write them
# again: a change that fails here needs a new format version, and fixtures of its own, which this
# test writes to the folder that GPU_INDEX_NEW_FIXTURES names.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use IO::Compress::Gzip qw(gzip);
use IO::Uncompress::Gunzip qw(gunzip);
use Test::More;

my $node = new_node('format',
	extra => [ '--encoding=UTF8', '--locale=C.UTF-8', '--data-checksums' ],
	conf => 'autovacuum = off');
$node->safe_psql('postgres', "DROP EXTENSION gpu_index; CREATE EXTENSION gpu_index VERSION '0.1.0'");
$node->safe_psql('postgres', 'CREATE EXTENSION pg_trgm');

my %indexes = (
	searches => <<'END',
gpu (body, words, tags, name gpu_trgm_ops, signature gpu_position_ops) INCLUDE (id)
    WITH (config = 'simple')
END
	filters => 'gpu (name gpu_value_ops, next, ratio, price, day, stamp, flag, token)',
	numbered => 'gpu_graph (id, next, name)',
	named => 'gpu_graph (token, token)');
my $creates = join '', map { "CREATE INDEX $_ ON t USING $indexes{$_};\n" } sort keys %indexes;

# An unlogged table's pages have no LSNs. The last fillfactor keeps new rows out of freed space, so
# every version of PostgreSQL gives the rows the same TIDs. The second merge writes a segment
# whose blocks are not consecutive.
$node->safe_psql('postgres', <<"END");
CREATE VIEW model AS
SELECT n AS id, nullif(n * 7 % 101, 0) AS next,
       CASE WHEN n % 50 > 0 THEN format('all w%s all x%s', n % 3, n % 40) END AS body,
       format('all:1A w%s:2,5B', n % 5)::tsvector AS words, ARRAY[n % 4, -n % 9] AS tags,
       'name' || n % 13 AS name, ARRAY[n % 2, n % 3, n % 300] AS signature,
       (n % 8 - 4) / 4.0::float8 AS ratio, (n % 7 - 3) * 1.25 AS price, date '2020-01-01' + n % 9 AS day,
       timestamp '2020-01-01' + n % 5 * interval '1 hour' AS stamp, n % 2 = 0 AS flag,
       md5((n % 11)::text)::uuid AS token
FROM generate_series(1, 700) n;
CREATE UNLOGGED TABLE t AS SELECT * FROM model WITH NO DATA;
INSERT INTO t SELECT * FROM model WHERE id <= 300;
$creates
INSERT INTO t SELECT * FROM model WHERE id BETWEEN 301 AND 590;
VACUUM (TRUNCATE off) t;
INSERT INTO t SELECT * FROM model WHERE id BETWEEN 591 AND 600;
VACUUM (TRUNCATE off) t;
DELETE FROM t WHERE id % 100 = 1;
VACUUM (INDEX_CLEANUP on, TRUNCATE off) t;
ALTER TABLE t SET (fillfactor = 10);
SET gpu_index.pending_limit = '1kB';
INSERT INTO t SELECT * FROM model WHERE id BETWEEN 601 AND 640;
RESET gpu_index.pending_limit;
INSERT INTO t SELECT * FROM model WHERE id BETWEEN 641 AND 660;
END

my %files = map { $_ => $node->data_dir . '/' . $node->safe_psql('postgres', "SELECT pg_relation_filepath('$_')") }
  keys %indexes;

sub swap_files
{
	$node->stop;
	for my $index (keys %files)
	{
		if (my $folder = $ENV{GPU_INDEX_NEW_FIXTURES})
		{
			gzip($files{$index} => "$folder/$index.gz", Minimal => 1, -Level => 9) or die "cannot write $index";
			next;
		}
		gunzip("$ENV{GPU_INDEX_SOURCE}/test/fixtures/format1/$index.gz" => $files{$index})
		  or die "cannot read $index";
	}
	$node->start;
	return;
}

# Format 1 has no record of its analysis. The update compares the rows, and so does any check.
my $map = 'ALTER TEXT SEARCH CONFIGURATION simple ALTER MAPPING FOR asciiword WITH';
my $search = "SELECT cardinality(ids) FROM gpu_postings('searches', '{all}')";

swap_files();
is($node->safe_psql('postgres', $search), $node->safe_psql('postgres', 'SELECT count(body) FROM t'),
	'an index answers before the update');
like(($node->psql('postgres', "$map english_stem; ALTER EXTENSION gpu_index UPDATE"))[2],
	qr/WARNING.*searches/, 'the update finds an analysis that has changed');
like(($node->psql('postgres', $search))[2], qr/needs REINDEX/, 'and searches are refused from then on');
swap_files();
like(($node->psql('postgres', "$map simple; SELECT gpu_index_check('searches'); $map english_stem; $search"))[2],
	qr/needs REINDEX/, 'a check records an analysis that agrees');
$node->safe_psql('postgres', "$map simple");
like(($node->psql('postgres', "SELECT * FROM gpu_suggest('searches', 'alll')"))[2],
	qr/lacks the spellings.*REINDEX/s, 'suggestions ask for a REINDEX');
swap_files();

# Each is a query that an index answers, and one that needs none.
my @pairs = (
	(map { [ ("SELECT id FROM t WHERE $_") x 2 ] } q{words @@ 'all:A <4> w2:B'},
		q{tags @> '{1, -4}'}, q{name LIKE '%me1%'},
		q{tags @> '{1}' AND name % 'nme12'}, q{name > 'name3' COLLATE "POSIX" AND next NOT IN (7, 14)},
		q{name = 'name3' AND next > 20 AND ratio < 0 AND price <= 1.25},
		q{day > '2020-01-05' AND stamp = '2020-01-01 02:00' AND flag AND token = md5('4')::uuid}),
	(map { [ ("(SELECT id FROM t ORDER BY $_, id LIMIT 30)") x 2 ] } 'price DESC, day', 'name, ratio * next', 'token'),
	[
		q{SELECT id FROM t WHERE body @@@ '"w1 all x7"'},
		q{SELECT id FROM t WHERE body LIKE '% w1 all x7'}
	],
	[
		q{SELECT unnest(ids) FROM gpu_postings('searches', '{all}')},
		'SELECT id FROM t WHERE body IS NOT NULL'
	],
	[
		q{SELECT * FROM gpu_match('numbered', '(a)-[:name5]->(b)') AS m(a bigint, b bigint)},
		q{SELECT id, next FROM t WHERE name = 'name5' AND id <> next}
	],
	[
		q{SELECT * FROM gpu_match('named', '(a)->(a)') AS m(a uuid)}, 'SELECT DISTINCT token FROM t'
	]);

my $indexes = "unnest('{" . join(',', keys %indexes) . "}'::regclass[]) index";

sub verify
{
	my ($when, $role) = @_;
	my $found = my $expected = '';

	# A reader's check, unlike the owner's, leaves the format as it is.
	is($node->safe_psql('postgres', "SET ROLE $role; SELECT bool_and(gpu_index_check(index)) FROM $indexes"),
		't', "the indexes are sound $when");
	for my $pair (@pairs)
	{
		$found .= "SELECT array_agg(r ORDER BY r) FROM ($pair->[0]) r;\n";
		$expected .= "SELECT coalesce(array_agg(r ORDER BY r)::text, 'none') FROM ($pair->[1]) r;\n";
	}
	is( $node->safe_psql('postgres', "SET enable_seqscan = off; $found"),
		$node->safe_psql('postgres', "SET enable_indexscan = off; SET enable_bitmapscan = off; $expected"),
		"and answer as the table does $when");
	return;
}

is($node->safe_psql('postgres', <<"END"), 't|t|t', 'each index has segments, tombstones and a log');
SELECT DISTINCT count(*) FILTER (WHERE NOT pending) > 1, sum(dead_rows) = 6, bool_or(pending)
FROM $indexes, gpu_index_segments(index) GROUP BY index
END
verify('as written', 'pg_read_all_data');
$node->safe_psql('postgres', <<'END');
INSERT INTO t SELECT * FROM model WHERE id > 660;
DELETE FROM t WHERE id % 4 = 3 AND id < 500;
VACUUM t;
END
verify('after a merge', 'pg_read_all_data');
verify('in the current format', 'NONE');

done_testing();
