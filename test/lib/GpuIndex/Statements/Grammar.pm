# The grammar's machinery. A symbol, such as 'condition', has weighted forms, and a form is a
# function that writes SQL. One string holds the SQL for both sides of a comparison: the indexed
# tables and their twins. Where the sides differ, both() brackets the two spellings.
package GpuIndex::Statements::Grammar;

use strict;
use warnings;
use warnings FATAL => 'recursion';

use Exporter qw(import);
use List::Util qw(uniq);

our @EXPORT_OK = qw(form expand both for_index for_twin alias some $script);

# What the forms of the script that is being written share:
#   schema       see Schema.pm
#   theme        the kind of table that it prefers
#   version      PostgreSQL's major version
#   scores       'oracle' if the script may rank, or false
#   first        set if it is the first of its connection
#   inserts      set within the clauses of an INSERT ... VALUES
#   parameters   if set, constants may become parameters, which are listed here
#   merges       set by a form that may keep any one of several equal values, such as 1.0 and 1.00
#   unlike       set if the sides' results differ, so that only an error is a failure
our $script;

my %choices;

# Adds a form to a symbol. It returns nothing where it does not apply, and another is drawn.
sub form
{
	my ($symbol, $name, $weight, $code) = @_;
	push @{ $choices{$symbol} }, ({ name => $name, code => $code }) x $weight;
	return;
}

sub expand
{
	my ($symbol, @arguments) = @_;
	my $choices = $choices{$symbol};

	for (1 .. 10_000)
	{
		my $form = $choices->[ rand @$choices ];
		my $result = $form->{code}->(@arguments);
		return $result if defined $result;
	}
	die "no form of $symbol applies: " . join ', ', uniq map { $_->{name} } @$choices;
}

sub both
{
	my ($indexed, $twin) = @_;
	return "\x01" . for_index($indexed) . "\x02" . for_twin($twin) . "\x03";
}

sub for_index
{
	my ($sql) = @_;
	return $sql =~ s/\x01|\x02[^\x03]*\x03//gr;
}

sub for_twin
{
	my ($sql) = @_;
	return $sql =~ s/\x01[^\x02]*\x02|\x03//gr;
}

sub alias
{
	return 't' . ++$script->{aliases};
}

# The results of calling a function so many times.
sub some
{
	my ($count, $code) = @_;
	return map { scalar $code->() } 1 .. $count;
}

1;
