# An index whose analysis has changed says so, and one whose analysis is the same goes on working.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('analysis', allows_streaming => 1, conf => 'autovacuum = off');
my ($share) = run_command([ 'pg_config', '--sharedir' ]);
my $STALE = qr/needs REINDEX/;

sub sql
{
	my ($statements) = @_;

	return $node->safe_psql('postgres', $statements);
}

# A new table with an index on a new configuration, all in the schema of this name.
sub fresh
{
	my ($name, $base, $more) = @_;

	$more //= '';
	sql(<<"END");
CREATE SCHEMA $name;
SET search_path = $name, public;
CREATE TEXT SEARCH CONFIGURATION site (COPY = $base);
$more;
CREATE TABLE d (id int, body varchar(100));
INSERT INTO d VALUES (1, 'running dogs'), (2, 'sleeping cats'), (3, 'the dog runs');
CREATE INDEX d_body ON d USING gpu (body) INCLUDE (id) WITH (config = '$name.site');
END
	return "SET search_path = $name, public; SET enable_seqscan = off;";
}

# Each way to read the index, with a query for the number of rows that it must give.
my @searches = (
	q{SELECT count(*) FROM d WHERE body @@@ 'dogs'},
	q{SELECT count(body) FROM d WHERE body @@@ 'dogs'},
	q{SELECT count(*) FILTER (WHERE score < 0) FROM (SELECT body <#> 'dogs' FROM d ORDER BY 1 LIMIT 99) r (score)},
	q{SET enable_indexscan = off; SET enable_bitmapscan = off; SELECT count(*) FROM d WHERE body <#> 'dogs' < 0},
	q{SELECT count(*) FROM gpu_search('d_body', '{dogs}', 99)},
	q{SELECT cardinality(ids) FROM gpu_postings('d_body', '{dogs}')});

sub works
{
	my ($enter, $name, $server, $config) = @_;

	$server //= $node;
	$config //= 'site';

	my $expected = $server->safe_psql('postgres',
		"$enter SELECT count(*) FROM d WHERE to_tsvector('$config', body) @@ plainto_tsquery('$config', 'dogs')");
	my (undef, $found, $error) =
	  $server->psql('postgres', join '', map { "RESET ALL; $enter $_;" } @searches, "SELECT gpu_index_check('d_body')");

	return is("$found$error", "$expected\n" x @searches . 't', $name);
}

sub refuses
{
	my ($enter, $name, $server) = @_;
	my (undef, $found, $error) = ($server // $node)->psql(
		'postgres',
		join('', map { "RESET ALL; $enter $_;\n" } @searches, "SELECT gpu_index_check('d_body')"),
		on_error_stop => 0);

	return is($found . (() = $error =~ /$STALE/g), @searches + 1, $name);
}

my $map = 'ALTER TEXT SEARCH CONFIGURATION site ALTER MAPPING FOR asciiword WITH';
my $in = fresh('mapping', 'simple');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

sql("$in $map english_stem");
refuses($in, 'another mapping');
$node->wait_for_catchup($standby);
refuses($in, 'on a standby too', $standby);
sql("$in DELETE FROM d WHERE id = 2; VACUUM d; $map simple");
works($in, 'the mapping put back');
sql("$in CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple, accept = true); $map plain, english_stem");
$node->wait_for_catchup($standby);
works($in, 'a standby accepts another way to say the same', $standby);
works($in, 'and so does the primary');
sql("$in ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)");
refuses($in, 'an altered dictionary');
sql("$in $map simple; ALTER TEXT SEARCH CONFIGURATION site DROP MAPPING FOR sfloat");
refuses($in, 'a dropped mapping');
sql("$in REINDEX INDEX CONCURRENTLY d_body");
works($in, 'REINDEX CONCURRENTLY mends it');

sql("$in BEGIN; $map english_stem; INSERT INTO d VALUES (4, 'dogs'); ROLLBACK");
sql("$in BEGIN; SAVEPOINT s; $map english_stem; INSERT INTO d VALUES (4, 'dogs'); ROLLBACK TO s; COMMIT");
works($in, 'rows under another analysis that were rolled back');
sql("$in $map english_stem; INSERT INTO d VALUES (4, 'dogs'); $map simple");
refuses($in, 'rows under another analysis, though it was put back');
$node->stop('immediate');
$node->start;
refuses($in, 'also after a crash');
$node->wait_for_catchup($standby);
refuses($in, 'and on a standby', $standby);
$standby->stop;
sql("$in TRUNCATE d; $map english_stem; INSERT INTO d VALUES (1, 'dog')");
works($in, 'an empty index takes the analysis of its first row');

my $undone = "$in TRUNCATE d; BEGIN; $map simple; INSERT INTO d VALUES (1, 'dogs'); ROLLBACK;";
sql($undone);
is(sql("$in $searches[0]"), 0, 'but not of one that was rolled back');
sql("$in INSERT INTO d VALUES (1, 'dog')");
works($in, 'the next row is then the first');
sql("$undone VACUUM d; $map simple; INSERT INTO d VALUES (1, 'dogs'); $map english_stem");
refuses($in, 'and counts');

my $founder = $node->background_psql('postgres');
sql("$in TRUNCATE d");
$founder->query_safe("$in BEGIN; INSERT INTO d VALUES (1, 'dog')");
sql("$in INSERT INTO d VALUES (2, 'dogs')");
$founder->query_safe('ROLLBACK');
$founder->quit;
sql("$in $map simple");
refuses($in, "another transaction's rows keep the record of a first row that is rolled back");

sql("$in REINDEX TABLE d; BEGIN; $map english_stem; INSERT INTO d VALUES (4, 'dogs'); ROLLBACK");
my $aborted = sql('SELECT txid_current() - 1');
sql('ALTER DATABASE template0 ALLOW_CONNECTIONS true');
$node->safe_psql($_, 'VACUUM FREEZE') for qw(postgres template0 template1);
$node->stop;

# The commit log is cut a segment at a time, but the server goes by the oldest XID that it was told.
command_ok([ 'pg_resetwal', '--oldest-transaction-id=' . ($aborted + 1), $node->data_dir ], 'time passes');
$node->start;
is(sql("SELECT txid_status($aborted)"), '', 'the fate of a transaction is forgotten');
works($in, 'but VACUUM has dropped its mark');

$in = fresh('stemmer', 'english', 'CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, language = english)');
sql("$in $map stems; REINDEX TABLE d; ALTER TEXT SEARCH DICTIONARY stems (language = porter)");
refuses($in, 'another stemmer');

$in = fresh('unqualified', 'simple', <<"END");
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, language = english);
CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = thesaurus, dictfile = thesaurus_sample, dictionary = stems)
END

# From 17 on, CREATE INDEX has a search path of its own, so the rows come after it.
sql("$in TRUNCATE d; $map words, stems; INSERT INTO d VALUES (1, 'running dogs')");
my $elsewhere = "$in SELECT to_tsvector('site', 'a'); RESET search_path; INSERT INTO unqualified.d VALUES (4, 'dogs')";
like(($node->psql('postgres', $elsewhere))[2], qr/"stems" does not exist/, 'a subdictionary that is off the search path');
works($in, 'is not taken for another analysis');
sql('DROP SCHEMA unqualified CASCADE');

$in = fresh('parts', 'simple');
sql(<<"END");
$in DROP TABLE d;
CREATE TABLE d (id int, body text) PARTITION BY HASH (id);
CREATE TABLE d0 PARTITION OF d FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (parallel_workers = 2);
CREATE TABLE d1 PARTITION OF d FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (parallel_workers = 2);
INSERT INTO d SELECT n, (ARRAY['dogs', 'dog', 'cat'])[n % 3 + 1] FROM generate_series(1, 60) n;
CREATE INDEX d_body ON d USING gpu (body) INCLUDE (id) WITH (config = 'parts.site');
END
$in .= 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET parallel_leader_participation = off;';
works($in, 'partitions, in parallel');
sql("$in $map english_stem; REINDEX TABLE d0");
refuses($in, 'one partition left behind');
sql("$in REINDEX TABLE d1; ALTER SCHEMA parts RENAME TO pieces");
works($in =~ s/parts/pieces/r, 'all partitions rebuilt, and the schema renamed');

# An index stays with its configuration, whatever takes the name.
my %remakes = (
	reindexed => 'REINDEX INDEX CONCURRENTLY d_body',
	retyped => 'ALTER TABLE d ALTER body TYPE varchar(200)',
	rewritten => 'ALTER TABLE d ALTER body TYPE text USING body || id');
for my $name (sort keys %remakes)
{
	$in = fresh($name, 'simple');
	sql("$in ALTER TEXT SEARCH CONFIGURATION site RENAME TO \"Old site\"");
	sql("$in CREATE TEXT SEARCH CONFIGURATION site (COPY = english); $remakes{$name}");
	works($in, "a renamed configuration, $name", $node, '"Old site"');
}

sql(<<'END');
CREATE TEXT SEARCH CONFIGURATION retyped.own (COPY = english);
CREATE TEXT SEARCH CONFIGURATION retyped.other (COPY = simple);
CREATE INDEX d_own ON retyped.d USING gpu (body) WITH (config = own) WHERE to_tsvector('retyped.other', body) <> '';
CREATE TEXT SEARCH CONFIGURATION public.own (COPY = simple);
ALTER TEXT SEARCH CONFIGURATION retyped.other RENAME TO another;
CREATE DATABASE restored;
END
my $dump = $node->basedir . '/dump';
my $configs = <<'END';
SELECT objid::regclass::text, refobjid::regconfig::text FROM pg_depend
WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_ts_config'::regclass ORDER BY 1, 2
END
command_ok([ 'pg_dump', "--file=$dump", $node->connstr('postgres') ], 'a dump');
command_ok([ 'psql', '-X', '--set=ON_ERROR_STOP=1', "--file=$dump", $node->connstr('restored') ], 'restores');
is($node->safe_psql('restored', $configs), sql($configs), 'with the configurations that were meant');

sub write_file
{
	my ($name, $content) = @_;

	open(my $file, '>', "$share/tsearch_data/$name") or die "$name: $!";
	print $file $content;
	close $file;
	return;
}

# For each kind of file: a dictionary's options, and the file's content before and after.
my $ispell = 'ispell, dictfile = gpu_index_test, afffile = gpu_index_test';
my @files = (
	[ 'stop', 'simple, stopwords = gpu_index_test', "dogs\nthe\n", "the\n" ],
	[ 'syn', 'synonym, synonyms = gpu_index_test', "dogs hound\n", "dogs dog\n" ],
	[ 'ths', 'thesaurus, dictfile = gpu_index_test, dictionary = simple', "dogs : hound\n", "dogs : dog\n" ],
	[ 'affix', $ispell, "suffixes\nflag *S:\n. > Z\n", "suffixes\nflag *S:\n. > S\n" ],
	[ 'dict', $ispell, "cat/S\n", "dog/S\n" ]);

if (sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'unaccent'"))
{
	sql('CREATE EXTENSION unaccent');
	push @files, [ 'rules', 'unaccent, rules = gpu_index_test', "s z\n", "s\n" ];

	sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
	is($node->safe_psql('latin', <<"END"), 1, 'rules with characters that the encoding lacks');
CREATE EXTENSION gpu_index;
CREATE EXTENSION unaccent;
CREATE TEXT SEARCH CONFIGURATION site (COPY = simple);
$map unaccent, english_stem;
CREATE TABLE d AS SELECT unnest('{dog, cat}'::text[]) AS body;
CREATE INDEX ON d USING gpu (body) WITH (config = 'public.site');
SET enable_seqscan = off;
$searches[0]
END
}

SKIP:
{
	skip 'dictionary files cannot be written', 1 unless -w "$share/tsearch_data";
	write_file('gpu_index_test.dict', "dog/S\n");
	for my $case (@files)
	{
		my ($kind, $options, $before, $after) = @$case;
		my $file = "gpu_index_test.$kind";

		write_file($file, $before);
		$in = fresh("file_$kind", 'simple',
			"CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = $options); $map words, simple");

		# Both sessions read the file before it changes.
		my ($reader, $mender) = map { $node->background_psql('postgres') } 1 .. 2;
		$_->query_safe("$in $searches[0]") for $reader, $mender;

		if (my $unread = { ths => 'dict', dict => 'ths' }->{$kind})
		{
			append_to_file("$share/tsearch_data/gpu_index_test.$unread", "# more\n");
			works($in, "a .$unread file of the same name does not count");
			write_file('gpu_index_test.dict', "dog/S\n") if $unread eq 'dict';
		}
		write_file($file, $after);
		refuses($in, "a changed .$kind file");
		write_file($file, "\n$before\n");
		works($in, 'put back, with blank lines');
		write_file($file, $after);
		$mender->query_safe('REINDEX INDEX d_body');
		works($in, 'REINDEX reads it again');
		is($reader->query_safe($searches[0]), sql("$in $searches[0]"), 'and so do older sessions');
		$_->quit for $reader, $mender;
	}
	unlink glob "$share/tsearch_data/gpu_index_test.*";
}

# New case rules for a collation, as an upgrade of the operating system could bring.
my $like = "SET enable_seqscan = off; SELECT count(*) FROM names WHERE name LIKE '%\xC3\x89mile%'";
sql(<<"END");
CREATE COLLATION rules (locale = 'C.UTF-8');
CREATE TABLE names AS SELECT '\xC3\x89mile'::text COLLATE rules AS name;
CREATE INDEX ON names USING gpu (name gpu_trgm_ops);
UPDATE pg_collation SET collcollate = 'C', collctype = 'C', collversion = NULL WHERE collname = 'rules';
END
like(($node->psql('postgres', $like))[2], $STALE, 'trigrams under other case rules');
is(sql("REINDEX TABLE names; $like"), 1, 'work after REINDEX');

SKIP:
{
	skip 'PostgreSQL lacks ICU', 2 unless sql("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'");

	my $column = sql(q{SELECT attname FROM pg_attribute WHERE attrelid = 'pg_collation'::regclass AND attname ~ 'locale'});
	my $overlap = "SET enable_seqscan = off; SELECT count(*) FROM tagged WHERE tags && '{DOG}'";

	sql(<<"END");
CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE tagged AS SELECT '{Dog}'::text[] COLLATE loose AS tags;
CREATE INDEX ON tagged USING gpu (tags);
UPDATE pg_collation SET $column = 'und-u-ks-level1' WHERE collname = 'loose';
END
	like(($node->psql('postgres', $overlap))[2], $STALE, 'array elements under other sort keys');
	is(sql("REINDEX TABLE tagged; $overlap"), 1, 'work after REINDEX');
}

done_testing();
