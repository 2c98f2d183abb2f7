# The part of process 1 that tells a live run's doings from the user's. A call is in flight from when process 1 lets it go
# on until its thread is seen to be past it. Another thread can change the path after process 1 has read it, so what a call
# named counts only once its effect is seen there. Until then it could have been aimed at anything.

my ($CHECK_SECONDS, $BUSY_TICKS, $MAX_OWN) = (0.004, 3, one('maxOwnFiles'));

# By thread. A call's `kind` is `read` or `write` for one that opens, or `name` for one that gives or takes a name.
# `path` is what it named, and `leaves` the id that must be there afterwards: `new` for any, and `none` for no entry.
our %in_flight;
# The kinds of the calls that have ended since the notices were last read, and whose effect was not seen.
our %suspects;
# The ids of the entries that the run has made, written or named.
our %is_own;
# When the run may last have changed something unseen.
our $last_doubt = 0;
my $last_check = 0;
my $CLOCK      = 0 + one('syscall.clock_gettime');

sub now {
    syscall($CLOCK, 0, my $time = "\0" x 16);
    my ($seconds, $nanoseconds) = unpack 'q q', $time;
    return $seconds + $nanoseconds / 1e9;
}

sub mark_own {
    %is_own = (), $last_doubt = now() if keys %is_own >= $MAX_OWN;
    $is_own{ $_[0]{id} } = 1;
}

sub begin_call {
    my ($thread, $call) = @_;
    # One effect must not vouch for two calls.
    for my $other (defined $call->{path} ? values %in_flight : ()) {
        delete $_->{leaves} for $other->{path} eq $call->{path} ? ($other, $call) : ();
    }
    $in_flight{$thread} = $call;
}

sub has_had_effect {
    my ($path, $leaves) = @{ $_[0] }{qw(path leaves)};
    my $facts = defined $path ? facts_of($path) : undef;
    mark_own($facts) if $facts && $_[0]{makes};
    return defined $leaves && ($facts ? $leaves eq 'new' || $leaves eq $facts->{id} : $leaves eq 'none');
}

sub finish_call {
    my $call = delete $in_flight{ $_[0] } or return;
    return $suspects{read} = 1 if $call->{kind} eq 'read';
    my $is_seen = has_had_effect($call);
    # A folder brings its files to new names.
    $last_doubt = now() if !$is_seen || $call->{moves_folder};
    return if $is_seen;
    $suspects{ $call->{kind} } = 1;
    # It may have brought about what another one named.
    delete $_->{leaves} for values %in_flight;
}

# A thread that sleeps, has stopped or is gone is not looking up a path. No lookup takes 20 ms of processor time.
sub is_past_call {
    my ($thread) = @_;
    open(my $stat, '<', "/proc/$thread/task/$thread/stat") or return 1;
    sysread($stat, my $text, 1024) or return 1;
    my ($state, $user, $system) = (split ' ', substr $text, rindex($text, ')') + 1)[0, 11, 12];
    return $state !~ /[RD]/ || $user + $system >= ($in_flight{$thread}{ticks} //= $user + $system) + $BUSY_TICKS;
}

sub finish_past_calls { is_past_call($_) and finish_call($_) for keys %in_flight }

sub check_calls {
    return if !%in_flight || abs(now() - $last_check) < $CHECK_SECONDS;
    finish_past_calls();
    $last_check = now();
}

# No other call starts meanwhile, since each waits for process 1.
sub wait_for_calls {
    finish_past_calls();
    select(undef, undef, undef, 0.0002), hear_host(), finish_past_calls() while %in_flight;
}

# Whether any process has a descriptor for this entry, or with `$to_write`, one that it can write to.
sub is_held_open {
    my ($fd, $to_write) = @_;
    my $entry = join ' ', (stat "/proc/1/fd/$fd")[0, 1];
    opendir(my $all, '/proc') or return 1;
    for my $process (grep { /^\d+\z/ && $_ != 1 } readdir $all) {
        opendir(my $descriptors, "/proc/$process/fd") or next;
        for my $link (map { "/proc/$process/fd/$_" } grep { /^\d/ } readdir $descriptors) {
            return 1 if join(' ', (stat $link)[0, 1]) eq $entry && (!$to_write || (lstat $link)[2] & 0200);
        }
    }
    return 0;
}

1;
