# Runs one round: makes the same tables on two sides, with gpu indexes on one, and has both run the
# same scripts. A round depends on nothing but its seed, its number, PostgreSQL's version and
# whether pgvector is installed.
package GpuIndex::Statements::Round;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(both for_index for_twin);
use GpuIndex::Statements::Oracle qw(corpora_sql count_sql forget_sql);
use GpuIndex::Statements::Results qw(any_error difference is_data_error nodes_run);
use GpuIndex::Statements::Schema qw(database_sql new_schema $SIDE);
use GpuIndex::Statements::Scripts qw(new_script);
use GpuIndex::Statements::Session;
use GpuIndex::Statements::Settings qw(random_settings);
use GpuIndex::Test qw(eventually);
use List::Util qw(any uniq);

our @EXPORT_OK = qw(run_round $ROUND_STATEMENTS);

our $ROUND_STATEMENTS = 500;

# Has the planner take the tables for large ones.
my $INFLATE =
  "UPDATE pg_class SET reltuples = 50000 * relpages WHERE relnamespace = 'indexed'::regnamespace AND reltuples > 0";

my $ABANDON = "the sides' tables may differ now\n";

sub connect_side
{
	my ($round, $side) = @_;
	eventually(sub { $round->{$side} = GpuIndex::Statements::Session->new(@$round{qw(node database)}) })
	  or die 'the server takes no connections';
	return;
}

sub sql_of
{
	my ($step) = @_;
	return ref $step ? $step->{sql} : $step;
}

sub settings_sql
{
	my ($round, $settings) = @_;
	return "RESET ALL; SET search_path = $SIDE, public; SET TimeZone = '$round->{zone}'; "
	  . both($settings, '');
}

# One connection's part of a psql script: commands that print nothing, and then some that do.
sub psql_session
{
	my ($silent, $heading, @shown) = @_;
	my $lines = sub { map { "$_;\n" } grep { /\S/ } @_ };

	return join '', "\\connect\n\\o /dev/null\n", $lines->(@$silent), "\\o\n\\echo $heading\n", $lines->(@shown);
}

# A psql script for an empty database, that shows the reference's result and then the index's.
sub reproduction
{
	my ($round, $script, @steps) = @_;
	my @shown = map { sql_of($_) } @steps;
	my $load = $script->{first} ? '' : "LOAD 'gpu_index'";
	my $settings = settings_sql($round, $round->{settings});

	return join '', "\\set QUIET on\n", database_sql(),
	  psql_session([ map { for_twin($_) } @{ $round->{history} } ], 'Made the twins'),
	  psql_session([ map { for_index($_) } @{ $round->{history} } ], 'Made the indexed tables'),
	  psql_session([ $load, for_twin($settings) ], 'Wanted:', map { for_twin($_) } @shown),
	  psql_session([ $load, for_index($settings) ], 'Got:', map { for_index($_) } @shown);
}

sub record_failure
{
	my ($round, $script, $number, $difference) = @_;
	my @steps = @{ $script->{steps} }[ 0 .. $number ];
	my $failures = $round->{tally}{failures};

	push @$failures, {
		round => $round->{number}, difference => $difference,
		statement => join('; ', map { for_index(sql_of($_)) } @steps),
		reproduction => reproduction($round, $script, @steps) };
	return;
}

sub run_both
{
	my ($round, $sql) = @_;

	$round->{indexed}->start(for_index($sql));
	$round->{twin}->start(for_twin($sql));
	return map { $round->{$_}->result } qw(indexed twin);
}

sub apply_settings
{
	my ($round, $settings) = @_;
	$round->{settings} = $settings;
	my ($error) = map { $_->{error} // () } run_both($round, settings_sql($round, $settings));
	die $error->{code} =~ /^(08|57)/ ? $ABANDON : "$settings: $error->{message}" if $error;
	return;
}

sub count_step
{
	my ($round, $step, $result) = @_;
	my $tally = $round->{tally};

	$tally->{nodes}{$_}++ for nodes_run($result);
	return if !ref $step || $step->{uncounted};
	$round->{left}--;
	$tally->{counts}{statements}++;
	$tally->{counts}{'with rows'}++ if @{ $result->{rows} };
	return if !$result->{error} || ($step->{may_fail} && is_data_error($result));
	$tally->{counts}{refused}++;
	$tally->{refusals}{ $result->{error}{message} =~ s/\d+/N/gr } //= for_index($step->{sql});
	return;
}

sub run_script
{
	my ($round, $script) = @_;
	my @results = map { [ run_both($round, sql_of($_)) ] } @{ $script->{steps} };

	for my $number (0 .. $#results)
	{
		my ($step, $result, $reference) = ($script->{steps}[$number], @{ $results[$number] });
		my $difference =
		  $script->{upkeep} || $script->{unlike}
		  ? any_error($result, $reference)
		  : difference($result, $reference, ref $step && $step->{ordered}, $script->{merges});

		undef $difference if ref $step && $step->{may_skip_errors} && !$result->{error} && is_data_error($reference);

		# The session that crashed the server reports it.
		die $ABANDON if any { $_->{code} eq '57P02' } @{ $result->{notices} }, @{ $reference->{notices} };
		unless (defined $difference)
		{
			count_step($round, $step, $result);
			next;
		}
		record_failure($round, $script, $number, $difference);
		die $ABANDON if $script->{written} || $script->{upkeep} || $result->{lost};
		last;
	}
	return unless $script->{written} || $script->{upkeep};
	push @{ $round->{history} }, settings_sql($round, $round->{settings}),
	  map { sql_of($_) } @{ $script->{steps} };
	return;
}

# Commands that must succeed on both sides.
sub upkeep
{
	my ($round, @commands) = @_;
	return run_script($round, { upkeep => 1, steps => \@commands });
}

# FREEZE makes VACUUM wait for a pinned page. The twin sits it out, lest its snapshot hold it back.
sub settle
{
	my ($round, @tables) = @_;
	my $schema = $round->{schema};
	my @leaves = map { $schema->{named}{$_}{parent} ? ($_, "${_}_1", "${_}_2") : $_ } @tables;

	apply_settings($round, '');
	upkeep($round, both('VACUUM (FREEZE, INDEX_CLEANUP ON) ' . join(', ', uniq @leaves), '')) if @leaves;
	upkeep($round, count_sql());
	upkeep($round, both($INFLATE, '')) if chance(0.3);
	$round->{written} = [];
	return;
}

sub create_tables
{
	my ($round) = @_;
	my $schema = $round->{schema} = new_schema(@$round{qw(number pgvector)});
	my @tables = map { $_->{name} } @{ $schema->{writable} };
	my $analyze = 'ANALYZE ' . join ', ', @tables;

	apply_settings($round, "SET gpu_index.pending_limit = '" . pick(qw(1kB 1MB)) . "'");
	upkeep($round, "LOAD 'gpu_index'; DROP SCHEMA IF EXISTS $SIDE CASCADE; CREATE SCHEMA $SIDE");

	# What earlier rounds left in the catalogs and the oracle's tables would slow each later one.
	upkeep($round, both('VACUUM', ''));
	upkeep(
		$round, join ";\n", @{ $schema->{commands} },
		chance(0.8) ? $analyze : both('', $analyze));
	upkeep($round, corpora_sql(@{ $schema->{corpora} }));
	return settle($round, @tables);
}

sub next_script
{
	my ($round, $kind) = @_;

	# A connection's first statement is planned before the library is loaded.
	my $reconnect = chance(0.01);
	my $script = new_script($kind, %$round{qw(schema version)}, scores => 'oracle', first => $reconnect);

	connect_side($round, 'indexed') if $reconnect;
	apply_settings($round, random_settings($round->{version})) if $reconnect || chance(0.4);

	upkeep($round, forget_sql(@{ $script->{written} })) if $script->{written};
	push @{ $round->{written} }, @{ $script->{written} // [] };
	push @{ $script->{steps} }, map { "TABLE $_" } uniq @{ $script->{written} // [] };
	run_script($round, $script);
	upkeep($round, "LOAD 'gpu_index'") if $reconnect;
	return;
}

# Spells of reading alternate with spells in which some scripts write.
sub run_scripts
{
	my ($round) = @_;

	while (1)
	{
		for my $writes ((0) x 110, (0.35) x 70)
		{
			return if $round->{left} <= 0;
			next_script($round, chance($writes) ? 'write' : 'read');
		}
		settle($round, @{ $round->{written} });
	}
}

# Adds to a tally: counts, nodes, refusals (errors on both sides, each with a statement), failures.
sub run_round
{
	my (%round) = @_;

	@round{qw(left history zone)} = ($ROUND_STATEMENTS, [], pick(qw(UTC America/New_York)));
	connect_side(\%round, $_) for qw(indexed twin);
	eval { create_tables(\%round); run_scripts(\%round); 1 } or $@ eq $ABANDON or die $@;
	return;
}

1;
