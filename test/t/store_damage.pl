# Each kind of page is damaged in each of several ways. A query then gives the right answer or
# an error that suggests REINDEX, and gpu_index_check always gives the error.
use strict;
use warnings;

use GpuIndex::Test qw(new_node seed);
use PostgreSQL::Test::Utils;
use Test::More;

my $BLOCK = 8192;
my $node = new_node('damage',
	extra => [ '--encoding=UTF8', '--locale=C.UTF-8', '--data-checksums' ],
	conf => 'autovacuum = off');

# An index built, vacuumed and then inserted into has its pages in this order.
my @pages = qw(metapage map segment tombstones log);
my %harms = (
	flip => sub {
		my ($page) = @_;
		my $used = unpack('x12 S', $page);

		# The first 64 bytes hold headers, and fields that have checks other than a checksum.
		vec($page, 8 * 64 + int(rand(8 * ($used - 64))), 1) ^= 1;
		return $page;
	},
	zero => sub { return "\0" x $BLOCK },
	noise => sub { return substr(shift, 0, 24) . pack('C*', map { rand 256 } 25 .. $BLOCK) },
	header => sub { return pack('C*', map { rand 256 } 1 .. 24) . substr(shift, 24) });
my %methods = (
	gpu => [
		"(body) INCLUDE (id) WITH (config = 'simple')",
		"SELECT cardinality(ids) FROM gpu_postings('NAME_index', '{word}')"
	],
	gpu_graph => [ '(id, next)', "SELECT gpu_count('NAME', '(a)->(b)')" ]);

sub create_case
{
	my ($method, $page, $harm) = @_;
	my $name = "${method}_$pages[$page]_$harm";
	my $rows = "SELECT n AS id, n + 1 AS next, 'word w' || n % 7 AS body FROM generate_series";

	return {
		name => $name,
		page => $page,
		harm => $harms{$harm},
		query => $methods{$method}[1] =~ s/NAME/$name/r,
		sql => <<"END" };
CREATE TABLE $name AS $rows(1, 200) n;
CREATE INDEX ${name}_index ON $name USING $method $methods{$method}[0];
DELETE FROM $name WHERE id <= 10;
VACUUM $name;
INSERT INTO $name $rows(201, 210) n;
SELECT pg_relation_filepath('${name}_index'), pg_relation_size('${name}_index') / $BLOCK;
END
}

sub damage
{
	my ($case) = @_;
	my $offset = $case->{page} * $BLOCK;

	open(my $file, '+<:raw', $node->data_dir . "/$case->{file}") or die "$case->{file}: $!";
	sysseek($file, $offset, 0) and sysread($file, my $page, $BLOCK) or die "read: $!";
	sysseek($file, $offset, 0) and syswrite($file, $case->{harm}->($page)) or die "write: $!";
	close $file;
	return;
}

my @cases;
for my $method (sort keys %methods)
{
	for my $page (keys @pages)
	{
		push @cases, map { create_case($method, $page, $_) } sort keys %harms;
	}
}
my @files = split /\n/, $node->safe_psql('postgres', join '', map { $_->{sql} } @cases);
is(scalar(grep { /\|5$/ } @files), scalar(@cases), 'each index has one page of each kind');
$cases[$_]{file} = $files[$_] =~ s/\|.*//r for keys @cases;

$node->safe_psql('postgres', <<'END');
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE query INTO result;
    RETURN result;
EXCEPTION WHEN index_corrupted OR data_corrupted THEN
    GET STACKED DIAGNOSTICS result = PG_EXCEPTION_HINT;
    RETURN result;
END $$;
END
$node->stop;
srand(seed());
damage($_) for @cases;

sub outcomes
{
	return split /\n/, $node->safe_psql('postgres', join '', map { "SELECT outcome(\$\$$_\$\$);" } @_);
}

for my $checksums (qw(on off))
{
	command_ok([ 'pg_checksums', '--disable', '--no-sync', $node->data_dir ], 'disable checksums')
	  if $checksums eq 'off';
	$node->start;

	my @answers = outcomes(map { $_->{query} } @cases);
	my @checks = outcomes(map { "SELECT gpu_index_check('$_->{name}_index')" } @cases);
	is(join(' ', map { $cases[$_]{name} } grep { $answers[$_] !~ /^200$|REINDEX/ } keys @cases),
		'', "data checksums $checksums: no query is misled");
	is(join(' ', map { $cases[$_]{name} } grep { $checks[$_] !~ /REINDEX/ } keys @cases),
		'', "data checksums $checksums: the check reports every damage");
	$node->stop;
}

$node->start;
my @writes = outcomes(map { "INSERT INTO $_->{name} VALUES (0, 0, '') RETURNING 'done'" } @cases);
is(scalar(grep { /^done$|REINDEX/ } @writes), scalar(@cases), 'inserts succeed or suggest REINDEX');
$node->safe_psql('postgres', 'REINDEX SCHEMA public');
is(join(' ', outcomes(map { $_->{query} } @cases)), join(' ', (200) x @cases), 'REINDEX repairs all');

# Pages that are sound in themselves, but out of step with the table.
for my $method (sort keys %methods)
{
	my $name = "${method}_log_zero";
	my $ready = "UPDATE pg_index SET indisready = %s WHERE indexrelid = '${name}_index'::regclass;";
	my $check = "SELECT gpu_index_check('${name}_index')";

	$node->safe_psql('postgres',
		sprintf("$ready INSERT INTO $name VALUES (1, 2, 'missed'); $ready", 'false', 'true'));
	like((outcomes($check))[0], qr/REINDEX/, "$method: the check finds a missing row");

	$node->safe_psql('postgres', "REINDEX TABLE $name;"
		  . sprintf("$ready UPDATE $name SET next = 7, body = 'new' WHERE id = 210; $ready", 'false', 'true')
	);
	like((outcomes($check))[0], qr/REINDEX/, "$method: the check finds a changed row");
}

done_testing();
