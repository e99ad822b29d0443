# Compares the results of a step, and reads from them which plan nodes ran.
package GpuIndex::Statements::Results;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Statements::Session;
use List::Util qw(pairvalues);

our @EXPORT_OK = qw(any_error difference is_data_error nodes_run);

# By type OID, what equal values have in common. Other types are extensions', of which citext is one.
my $FIRST_NORMAL_OID = 16384;
my %CANONICAL = (
	700 => sub { s/^-0$/0/ },
	701 => sub { s/^-0$/0/ },
	1042 => sub { s/ +$// },
	1186 => sub { s/^24:00:00$/1 day/; s/^30 days$/1 mon/ },
	1700 => sub { s/\.0*$|(\.\d*[1-9])0+$/$1 \/\/ ''/e },
	3802 => sub { s/\.0+\b//g },
	3906 => sub { s/\.0+\b//g });

sub row_text
{
	my ($row, @types) = @_;
	my @values = GpuIndex::Statements::Session::values_of($row);

	for my $i (grep { defined $values[$_] } 0 .. $#types)
	{
		local $_ = $values[$i];
		$CANONICAL{ $types[$i] }->() if $CANONICAL{ $types[$i] };
		$values[$i] = $types[$i] >= $FIRST_NORMAL_OID ? lc : $_;
	}
	return join '|', map { $_ // 'NULL' } @values;
}

sub row_texts
{
	my ($result, $merges) = @_;
	my @types = $merges ? pairvalues @{ $result->{types} // [] } : ();
	return [ map { row_text($_, @types) } @{ $result->{rows} } ];
}

sub same_rows
{
	my ($got, $wanted, $ordered) = @_;
	return join("\n", $ordered ? @$got : sort @$got) eq join("\n", $ordered ? @$wanted : sort @$wanted);
}

# The first few rows of one list that the other lacks.
sub surplus
{
	my ($rows, $others) = @_;
	my %count;

	$count{$_}++ for @$others;
	my @surplus = grep { --$count{$_} < 0 } @$rows;
	return @surplus . (@surplus ? ', such as ' . join '; ', splice @surplus, 0, 4 : '');
}

sub outcome
{
	my ($result) = @_;
	return $result->{error} ? "ERROR $result->{error}{code}: $result->{error}{message}" : $result->{tag} // '';
}

# Such as that of a leaked buffer or snapshot.
sub warnings_in
{
	my ($result) = @_;
	return join '; ',
	  map { "WARNING: $_->{message}" } grep { $_->{severity} eq 'WARNING' } @{ $result->{notices} };
}

sub any_error
{
	my (@results) = @_;
	my ($failed) = grep { $_->{error} } @results or return;
	return outcome($failed);
}

# The errors that PostgreSQL raises for some values of a row, and yet reports as "not supported".
my $UNSUPPORTED_VALUE = join '|', 'cannot convert (NaN|infinity) to (smallint|integer|bigint)',
  'unit "\w+" not supported for type date', 'timestamps cannot be binned into intervals containing months or years';

sub is_data_error
{
	my ($result) = @_;
	my $error = $result->{error} or return 0;
	return $error->{code} =~ /^22/ || $error->{message} =~ /^($UNSUPPORTED_VALUE)$/;
}

# How a result differs from the reference, or nothing. With $merges, equal values count as the same,
# and so do errors in the data: either way, it depends on which row a plan meets first.
sub difference
{
	my ($result, $reference, $ordered, $merges) = @_;
	my ($error, $wanted_error) = map { $_->{error} ? $_->{error}{code} : '' } $result, $reference;
	my $outcomes = 'got ' . outcome($result) . ', wanted ' . outcome($reference);

	return if $merges && is_data_error($result) && is_data_error($reference);
	return $outcomes if $error ne $wanted_error || $result->{lost};
	return if $error;
	return warnings_in($result) if warnings_in($result) && !warnings_in($reference);
	return $outcomes
	  if !@{ $result->{rows} } && !@{ $reference->{rows} } && outcome($result) ne outcome($reference);
	return if same_rows($result->{rows}, $reference->{rows}, $ordered);

	my ($got, $wanted) = map { row_texts($_, $merges) } $result, $reference;
	return if same_rows($got, $wanted, $ordered);
	return 'the rows are in another order' if same_rows($got, $wanted, 0);
	return "$outcomes; extra rows: " . surplus($got, $wanted) . '; missing rows: ' . surplus($wanted, $got);
}

# The nodes that auto_explain says were executed, each once. Only gpu indexes are named ..._all.
sub nodes_run
{
	my ($result) = @_;
	my %nodes;

	for my $plan (map { $_->{message} } @{ $result->{notices} })
	{
		$nodes{$1} = 1 while $plan =~ /Custom Scan \((\w+)\).*\(actual /g;
		$nodes{$1} = 1 while $plan =~ /((?:Bitmap )?Index Scan) (?:on|using) \w+_all .*\(actual /g;
		$nodes{pgvector} = 1 if $plan =~ /Rank By: .*\b(dense|half|sparse)\b/;
		$nodes{Gather} = 1 if $plan =~ /Workers Launched: [1-9]/;
		$nodes{'a rival that gambles'} = 1 if $plan =~ /does not count on/;
		$nodes{$1} = 1 while $plan =~ /(Switched [\w ]+):/g;
		$nodes{GPU} = 1 if $plan =~ /Device: GPU/;
	}
	return keys %nodes;
}

1;
