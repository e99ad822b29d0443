# pg_upgrade keeps working indexes. GPU_INDEX_OLD_BINDIR names the programs of an older
# PostgreSQL; scripts/run_tests.py installs the extension into a copy of it.
use strict;
use warnings;

use Cwd qw(getcwd);
use GpuIndex::Test qw(new_node seed);
use GpuIndex::Workload qw(create_tables verify $SETTINGS);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $old_programs = $ENV{GPU_INDEX_OLD_BINDIR}
  or plan skip_all => 'GPU_INDEX_OLD_BINDIR is not set';
my @initdb = (extra => [ '--encoding=UTF8', '--locale=C.UTF-8', '--data-checksums' ]);
my $changes = 'DO $$ BEGIN FOR s IN 1 .. 50 LOOP CALL change(s); END LOOP; END $$';
my $answers = <<"END";
SELECT answer('TABLE best'), answer('TABLE listed'), gpu_count('edges', '(a)-(b)-(c)-(a)');
SELECT query, body @@@ query FROM saved, words;
SELECT body <#> query FROM (TABLE saved LIMIT 1) first, words;
SET enable_seqscan = off;
SELECT count(*) FROM gpu_search('words_site', '{added}');
SELECT count(*) FROM gpu_search('words_folded', '{emile}');
SELECT count(*) FROM words WHERE body ILIKE '%\xC3\xA9mile';
END

my $stem = "SELECT to_tsvector('english', 'added')";

my ($old, $expected, $stem_before);
{
	local $ENV{PATH} = "$old_programs:$ENV{PATH}";

	$old = new_node('old', @initdb, conf => "${SETTINGS}autovacuum = off");
	create_tables($old, seed());

	# The indexes get tombstones, parked blocks and a pending log.
	$old->safe_psql('postgres', <<"END");
$changes;
VACUUM docs, edges;
DELETE FROM docs WHERE slot = 1;
DELETE FROM edges WHERE slot = 1;
VACUUM (INDEX_CLEANUP on) docs, edges;
CALL fill(1);
CREATE VIEW best AS SELECT id, body <#> 'w3 w4' FROM docs ORDER BY 2, id LIMIT 5;
CREATE VIEW listed AS SELECT ids FROM gpu_postings('docs_body', '{w6}');

CREATE TEXT SEARCH CONFIGURATION site (COPY = simple);
CREATE TABLE words AS SELECT 'added \xC3\x89mile' AS body;
CREATE INDEX words_site ON words USING gpu (body) WITH (config = site);
CREATE INDEX words_english ON words USING gpu (body) WITH (config = english);
CREATE INDEX words_folded ON words USING gpu (body gpu_text_ops (config = gpu_simple));
CREATE INDEX words_default ON words USING gpu (body);
CREATE INDEX words_trigrams ON words USING gpu (body gpu_trgm_ops);
CREATE TABLE saved (query gpu_query);
INSERT INTO saved VALUES (gpu_query('words_site', 'added')), (gpu_websearch('italian', 'gatti')), ('russian: a');
END
	$stem_before = $old->safe_psql('postgres', $stem);
	$expected = $old->safe_psql('postgres', $answers);

	# 15.20 gives columns an option of its own, pg_attver, that 18.6 refuses to restore.
	$old->safe_psql('postgres', q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'});
	$old->stop;
}

my $new = PostgreSQL::Test::Cluster->new('new');
my $directory = getcwd();

$new->init(@initdb);
$new->append_conf('postgresql.conf', $SETTINGS);
chdir $new->basedir;
command_ok(
	[
		'pg_upgrade', '--no-sync',
		"--old-bindir=$old_programs", '--old-datadir=' . $old->data_dir,
		'--old-port=' . $old->port, '--new-datadir=' . $new->data_dir,
		'--new-port=' . $new->port, '--socketdir=' . $new->host
	],
	'pg_upgrade succeeds')
  or diag(grep { /ERROR/ } map { split /^/, slurp_file($_) } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*');
chdir $directory;

$new->start;
is($new->safe_psql('postgres', $answers), $expected, 'scores, counts and stored searches are unchanged');

my $search = "SELECT count(*) FROM gpu_search('words_english', '{added}')";
SKIP:
{
	skip 'both releases stem the word alike', 1 if $new->safe_psql('postgres', $stem) eq $stem_before;
	like(($new->psql('postgres', $search))[2], qr/needs REINDEX/, 'an index whose stemmer has changed says so');
}
is($new->safe_psql('postgres', "REINDEX INDEX words_english; $search"), 1, 'REINDEX mends it');
is( $new->safe_psql('postgres', "REINDEX INDEX words_default; SELECT gpu_query('words_default', 'cats')"),
	"gpu_english\@words_default: 'cat'", 'an index keeps the default configuration');
is(verify($new), 'ok', 'the upgraded indexes work');
$new->safe_psql('postgres', "$changes; VACUUM docs, edges; $changes");
is(verify($new), 'ok', 'and take writes');

done_testing();
