# Published counts on public graphs: SNAP, gMatch's labelled patterns, and LSQB.
use strict;
use warnings;

use GpuIndex::Test qw(new_node device scale);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $data = $ENV{GPU_INDEX_DATA} // '';
plan skip_all => 'GPU_INDEX_DATA holds no graphs' unless -d "$data/snap";

my $node = new_node('graph_published');

sub sql
{
	my ($text) = @_;
	return $node->safe_psql('postgres', $text);
}

sub decompressed
{
	my ($file) = @_;
	open my $pipe, '-|', 'xz', '-dc', "$data/$file" or die "cannot run xz: $!";
	my @lines = <$pipe>;
	close $pipe or die "cannot read $file";
	return @lines;
}

# Makes an indexed table of the first two numbers of each line.
sub load_pairs
{
	my ($table, @lines) = @_;
	my $rows = join '', map { /^(?:[ev] )?(\d+)\D+(\d+)/ ? "$1\t$2\n" : () } @lines;
	sql("CREATE TABLE $table (a int, b int); COPY $table FROM STDIN;\n$rows\\.\n"
		  . "CREATE INDEX ON $table USING gpu_graph (a, b);");
	return;
}

my %shapes = (
	triangles => '(a)-(b)-(c)-(a)',
	cliques => '(a)-(b)-(c)-(d)-(a)-(c), (b)-(d)',
	diamonds => '(a)-(b)-(c)-(d)-(a)-(c)',
	cycles => '(a)-(b)-(c)-(d)-(a)');
my %snap = (
	'facebook_combined.txt.xz' => {
		triangles => 1_612_010,
		cliques => 30_004_668,
		diamonds => 228_787_050,
		cycles => 144_023_053
	},
	'email-Enron.txt.xz' => { triangles => 727_044, cliques => 2_341_639 },
	'bitcoin-otc.csv.xz' => { triangles => 33_493, cliques => 48_390 });

for my $file (sort keys %snap)
{
	my ($table) = $file =~ /^([a-z]+)/;
	load_pairs($table, decompressed("snap/$file"));
	is(sql("SELECT gpu_count('$table', '$shapes{$_}', mode => 'subgraphs')"),
		$snap{$file}{$_}, "$table: $_")
	  for sort keys %{ $snap{$file} };
}
is( sql(
		"SELECT count(a) FROM gpu_match('bitcoin', '$shapes{cliques}', mode => 'subgraphs') AS m(a int)"),
	48_390,
	'bitcoin: cliques, listed');

my @github = decompressed('github/data.graph.xz');
load_pairs('github', grep { /^e/ } @github);
load_pairs('github_labels', grep { /^v/ } @github);
my @expected = split ' ', slurp_file("$data/github/expected_output.txt");
for my $number (0 .. $#expected)
{
	my $text = slurp_file("$data/github/query_graph/Q_$number.graph");
	my $pattern = join ', ',
	  map { /^v (\d+) (\d+)/ ? "(v$1:$2)" : /^e (\d+) (\d+)/ ? "(v$1)-(v$2)" : () } split /\n/, $text;
  SKIP:
	{
		skip 'the largest counts need a GPU or a longer run', 1
		  if $expected[$number] > 1e9 && device() ne 'gpu' && scale() == 1;
		is(sql("SELECT gpu_count('github', '$pattern', vertices => 'github_labels')"),
			$expected[$number], "github: Q_$number");
	}
}

sub lsqb_file
{
	my ($name) = @_;
	return slurp_file("$ENV{GPU_INDEX_SOURCE}/test/lsqb/$name.sql");
}

# Loads one of the LSQB sets into a schema of its own.
sub load_lsqb
{
	my ($size) = @_;
	my $script = "CREATE SCHEMA \"$size\"; SET search_path = \"$size\", public;" . lsqb_file('schema');
	for my $file (glob "$data/lsqb/social-network-$size-merged-fk/*.csv")
	{
		my $table = lc $file =~ s{.*/|\.csv}{}gr;
		next unless $script =~ /CREATE TABLE $table /;
		$script .= "COPY $table FROM STDIN (FORMAT csv, HEADER, DELIMITER '|');\n"
		  . (slurp_file($file) =~ s/\s*\z/\n/r) . "\\.\n";
	}
	sql($script
		  . 'INSERT INTO person_knows_person SELECT friend, person FROM person_knows_person;'
		  . lsqb_file('indexes')
		  . 'ANALYZE;');
	return "SET search_path = \"$size\", public; SET jit = off;";
}

my @queries = grep { /SELECT/ } split /;/, lsqb_file('queries');
my @counts = (8, 3, 6, 8, 3, 8, 11, 2, 4);
my $forced = 'SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off;';
my $example = load_lsqb('sfexample');
my $larger = load_lsqb('sf0.003');
for my $number (1 .. @counts)
{
	my $query = $queries[ $number - 1 ];
	is(sql("$example $forced $query"), $counts[ $number - 1 ], "LSQB q$number");
	is( sql("$larger $forced $query"),
		sql("$larger SET gpu_index.enable_join = off; $query"),
		"LSQB q$number equals PostgreSQL's joins on the larger set");
	like(sql("$example $forced EXPLAIN $query"), qr/\ACustom Scan \(GpuJoin\)/, "LSQB q$number is one pattern");
}

done_testing();
