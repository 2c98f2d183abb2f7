# The part of process 1 that keeps signals from failing watched calls. A signal that comes while a call waits to be
# seen fails it with EINTR, unless the handler asked for calls to restart. No program expects that of `stat`.

my ($RESUME, $SEIZE, $STAY_STOPPED, $STILL_WAITING) = (7, 0x4206, 0x4208, 0x40082102);
my %is_watched = map { (split ' ')[0] => 1 } all('watch');
my %is_timer_signal = map { $_ => 1 } 14, 26;

# By thread: the signal that is being kept back and since when, and whether the next is one that was.
my (%kept, %is_resent, $is_tracing);

sub is_tracing { $is_tracing }

# For the signals that no program uses to break a wait, such as SIGCHLD, restarting is asked for on its behalf.
sub on_sigaction {
    my ($call, $thread, $signal, $pointer) = @_;
    my ($RESTART, $RESIZED) = (0x10000000, 28);
    # A program with a terminal learns of a new size when its wait for a key is broken.
    return if ($signal & 0xff) == $RESIZED && one('terminal');
    my $flags   = pack 'Q', $RESTART | unpack('Q', read_memory($thread, $pointer + 8, 8) // return);
    ask_kernel($STILL_WAITING, pack 'Q', $call) or return;
    try('process_vm_writev', $thread, pack('P Q', $flags, 8), 1, pack('Q Q', $pointer + 8, 8), 1, 0);
    return;
}

# SIGALRM must still break a wait, so a thread that starts a repeating timer is traced, which shows each signal first.
sub on_setitimer {
    my (undef, $thread, undef, $pointer) = @_;
    my $repeats = (read_memory($thread, $pointer, 16) // '') =~ /[^\0]/;
    $is_tracing = 1 if $repeats && try('ptrace', $SEIZE, $thread, 0, 0) == 0;
    return;
}

sub is_in_watched_call {
    open(my $call, '<', "/proc/$_[0]/syscall") or return 0;
    return $is_watched{ (split ' ', <$call>)[0] };
}

# A signal that is kept back makes the call start again. `resend_signal` then delivers it when that can do no harm.
sub on_stop {
    my ($thread, $status) = @_;
    my ($signal, $event, $TRAP) = ($status >> 8 & 0xff, $status >> 16, 5);
    return try('ptrace', $signal == $TRAP ? $RESUME : $STAY_STOPPED, $thread, 0, 0) if $event;
    if ($is_timer_signal{$signal} && !delete $is_resent{$thread} && is_in_watched_call($thread)) {
        $kept{$thread} //= [$signal, time];
        $signal = 0;
    }
    try('ptrace', $RESUME, $thread, 0, $signal);
}

sub resend_signal {
    my ($thread) = @_;
    my ($signal) = @{ delete $kept{$thread} or return };
    $is_resent{$thread} = 1;
    try('tkill', $thread, $signal);
}

# A call that had just ended does not start again.
sub resend_late_signals { resend_signal($_) for grep { $kept{$_}[1] < time - 1 } keys %kept }

1;
