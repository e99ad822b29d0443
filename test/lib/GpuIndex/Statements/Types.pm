# The types of the generated columns, and their values. Several share one SQL type: 'small',
# 'document' and 'name' say what a column is for, so that conditions on it often hold.
package GpuIndex::Statements::Types;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(some);

our @EXPORT_OK = qw(config use_unicode type draw quote literal word @FILTER_TYPES @OTHER_TYPES @VERTEX_TYPES %LANGUAGES);

our @FILTER_TYPES =
  qw(int2 int4 int8 float4 float8 numeric date timestamp timestamptz time bool uuid oid char mood);
our @OTHER_TYPES = qw(inet interval ltree numrange jsonb);
our @VERTEX_TYPES = qw(int4 int8 uuid node);
our %LANGUAGES = (en => 'english', fr => 'french');

my @WORDS = qw(cat running dog the cats hash runs tables Table fast chevaux cheval joins of index
  indexes indigo naïve well-known 42 x);
my @LINES = ('cat', 'the cats', 'running dog', 'dog, cat dog', 'hash tables of', 'fast index w1', 'well-known w12');
my @FLOATS = qw(-Infinity -1.5 -0 0 0.1 1 Infinity NaN);
my @DAYS = ('-infinity', '4713-01-01 BC', '1999-12-31', '2000-01-01', '2024-03-10', 'infinity');
my @INSTANTS = (@DAYS, '2024-03-10 07:30', '1999-12-31 23:59:59.999999', '294276-12-30');
my @TAGS = ('a', 'A', 'b', 'c', '', 'é', "it's");

# Whether a round's indexes have the gpu_ configurations, or PostgreSQL's.
my $unicode;

sub use_unicode
{
	($unicode) = @_;
	return;
}

sub config
{
	my ($language) = @_;
	return $unicode ? "gpu_$language" : $language;
}

# Early words are the more frequent.
sub word
{
	return chance(0.85) ? $WORDS[ @WORDS * rand()**2 ] : 'w' . int 30**rand;
}

sub document
{
	return join pick(' ', ' ', ', '), some(pick(0, 1, 2, 2, 3, 3, 4, 5, 9), \&word);
}

# No tsquery says what a gpu_ configuration finds for a phrase of stop words.
sub phrase
{
	my $words = word() . ' ' . word();
	return $unicode && $words =~ /^(the|of) (the|of)$/ ? phrase() : qq("$words");
}

sub websearch
{
	my $part = sub { pick(('') x 5, '-') . (chance(0.15) ? phrase() : word()) };
	return join pick(' ', ' or ', ' or '), some(chance(0.02) ? pick(0, 12) : pick(1, 1, 1, 2, 2, 3), $part);
}

sub tsquery
{
	my $lexeme = sub { pick(qw(cat cat run dog hash tabl cats the fast w1 ind:* ca:* w:* w1:*)) };
	my $part = sub {
		my ($one, $other) = some(2, $lexeme);
		pick($one, $one, $one, "!$one", "($one " . pick(qw(<-> <2> | &)) . " $other)", "!($one | $other)");
	};
	return join pick(' & ', ' | ', ' | '), some(pick(1, 1, 2, 3), $part);
}

sub tsvector
{
	my $position = 0;
	return join ' ',
	  some(int rand 5, sub { pick(qw(cat run dog hash index w1 w12)) . ':' . ++$position . pick('', '', 'A') });
}

sub name
{
	return join '', some(int rand 4, sub { pick('an', 'na', 'An', 'ller', 'ü', 'Ü', ' ', 'i', 'İ', '%') });
}

sub json
{
	my ($depth) = @_;
	my $count = pick(0, 1, 1, 2, 2, 3);

	$depth //= 2;
	return pick(qw(1 1.0 2.50 -3 true null "a" "A" "b" "1" "")) if chance(1 - 0.45 * $depth);
	return '[' . join(', ', some($count, sub { json($depth - 1) })) . ']' if chance(0.25);
	return '{' . join(', ', some($count, sub { pick(qw("a" "a" "b" "0")) . ': ' . json($depth - 1) })) . '}';
}

sub array_of
{
	my (@elements) = @_;
	return sub {
		'{' . join(',', some(pick(0, 1, 1, 2, 2, 3, 4), sub { pick(@elements) })) . '}';
	};
}

# Some vectors are zero, nearly tie, or make sums that vanish or overflow.
sub elements
{
	my @extremes = @_;
	return some(3, sub { chance(0.06) ? pick(@extremes) : pick(-2, 0, 0, 0.1, 1, 1.0000001, 3) });
}

sub sparse
{
	my @elements = elements(qw(1e-30 3e38 -3e38));
	return '{' . join(',', map { "$_:$elements[$_ - 1]" } 1 .. 3) . '}/3';
}

# sql       the SQL type, if it has another name
# values    the values, or a function that draws one
# family    types of one family can be compared with each other
# also      other types whose constants it can be compared with
# images    expressions of a value, each with its type, that never raise an error
my %TYPES = (
	small => {
		sql => 'int', values => [ 0 .. 9 ], family => 'integer', also => [qw(int2 int8 numeric)],
		images => [ [ '%s %% 3', 'small' ], [ 'coalesce(%s, 1)', 'small' ], [ 'nullif(%s, 2)', 'small' ] ] },
	int2 => { values => [qw(-32768 -1 0 1 2 32767)], family => 'integer', also => [qw(int4 int8 float8)] },
	int4 => {
		values => [qw(-2147483648 -1 0 1 2 3 2147483647)], family => 'integer', also => [qw(int2 int8 numeric)]
	},
	int8 => {
		values => [qw(-9223372036854775808 -1 0 1 2 4294967296 9223372036854775807)],
		family => 'integer', also => [qw(int2 int4 float8)], images => [ [ '%s / 2', 'int8' ] ] },
	float4 => { values => [ @FLOATS, qw(1e-45 3.4028235e38) ], family => 'float', also => [qw(float8 int4)] },
	float8 => {
		values => [ @FLOATS, qw(5e-324 1.7976931348623157e308) ], family => 'float', also => [qw(float4 int8)],
		images => [ [ 'abs(%s)', 'float8' ] ] },
	numeric => {
		values => [qw(-Infinity -1e30 -1.5 0 1 1.00 1.000000000000000000001 1e30 Infinity NaN)],
		also => ['int8'], images => [ [ 'round(%s)', 'numeric' ] ] },
	date => { values => [ @DAYS, '5874897-12-31' ], family => 'day', also => [qw(timestamp timestamptz)] },
	timestamp => {
		values => \@INSTANTS, family => 'day', also => [qw(date timestamptz)],
		images => [ [ '%s::date', 'date' ], [ "date_trunc('month', %s)", 'timestamp' ] ] },
	timestamptz => {
		values => \@INSTANTS, family => 'day', also => [qw(date timestamp)],
		images => [ [ '%s::date', 'date' ], [ "(%s - interval '1 day')", 'timestamptz' ] ] },
	time => { values => [qw(00:00 00:00:00.000001 12:00 24:00)] },
	bool => { values => [qw(true false)], images => [ [ '%s::int', 'small' ] ] },
	uuid => { values => [ map { $_ x 32 } qw(0 1 2 7 8 a f) ] },
	oid => { values => [qw(0 1 2147483648 4294967295)] },
	char => { sql => 'char(4)', values => [ @TAGS, 'a ' ] },
	mood => { values => [qw(sad calm glad)] },
	inet => {
		values => [qw(0.0.0.0/0 10.0.0.0/8 10.0.0.1/8 10.0.0.1 10.128.0.0/9 ::/0 ::1)],
		images => [ [ 'family(%s)', 'small' ] ] },
	interval => { values => [ '-178000000 years', '-1 sec', '0', '1 day', '24:00', '1 mon', '30 days' ] },
	ltree => { values => [ '', qw(a a.b a.b.c ab b) ], images => [ [ 'nlevel(%s)', 'small' ] ] },
	numrange => { values => [ 'empty', '[1,2)', '[1.0,2.00)', '(,5]', '[2,)' ] },
	jsonb => { values => \&json },
	tag => { sql => 'text', values => \@TAGS, family => 'text', images => [ [ 'upper(%s)', 'tag' ] ] },
	citext => { values => \@TAGS },
	node => { sql => 'text', values => [ '', qw(n nn N ñ 1 01) ], family => 'text' },
	varchar => { sql => 'varchar(9)', values => [ '', qw(n nn N ñ 1 01) ], family => 'text' },
	language => { sql => 'text', values => [ sort keys %LANGUAGES ], family => 'text' },
	name => { sql => 'text', values => \&name, family => 'text' },
	document => { sql => 'text', values => \&document, family => 'text' },
	search => { sql => 'text', values => \&websearch },
	tsquery => { values => \&tsquery },
	tsvector => { values => \&tsvector },
	lines => { sql => 'text[]', values => array_of('NULL', '""', map { qq{"$_"} } @LINES) },
	tags => { sql => 'text[]', values => array_of(qw(a A b c d "" NULL)) },
	numbers =>
	  { sql => 'int8[]', values => array_of(qw(-9223372036854775808 0 1 2 3 9223372036854775807 NULL)) },
	vector => {
		sql => 'real[]',
		values => sub {
			'{' . join(',', some(3, sub { pick(-2, 0.1, 1, 3) })) . '}';
		}
	},
	dense => { sql => 'vector(3)', values => sub { '[' . join(',', elements(qw(1e-30 3e38 -3e38))) . ']' } },
	half => { sql => 'halfvec(3)', values => sub { '[' . join(',', elements(qw(6e-8 65504))) . ']' } },
	sparse => { sql => 'sparsevec(3)', values => \&sparse },
	score => { sql => 'float8', values => [qw(0 -0.5 -1 -2 -3 1)] });

for my $name (keys %TYPES)
{
	my $type = $TYPES{$name};
	$type->{$_} //= $name for qw(sql family);
	$type->{few} = ref $type->{values} eq 'ARRAY';
	$type->{distinct} = $type->{few} ? @{ $type->{values} } : 20;
}

sub type
{
	my ($name) = @_;
	return $TYPES{$name} // die "no type $name";
}

# The text of a random value.
sub draw
{
	my ($name) = @_;
	my $values = type($name)->{values};
	return ref $values eq 'CODE' ? $values->() : pick(@$values);
}

sub quote
{
	my ($text) = @_;
	return "'" . ($text =~ s/'/''/gr) . "'";
}

# A random value in SQL, which is NULL with the given probability.
sub literal
{
	my ($name, $nulls) = @_;
	return (chance($nulls) ? 'NULL' : quote(draw($name))) . '::' . type($name)->{sql};
}

1;
