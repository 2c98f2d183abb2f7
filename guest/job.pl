# The part of process 1 that does for a command what a shell does for a job: it gives it a terminal, passes signals on,
# and suspends it. The terminal is the sandbox's own, so nothing inside has a hold on the user's.

my ($READ_WRITE, $NOT_CONTROLLING, $NON_BLOCKING) = (2, 0400, 04000);
my %IOCTL = (unlock => 0x40045431, number => 0x80045430, control => 0x540e, foreground => 0x5410, resize => 0x5414);
@IOCTL{qw(get_modes set_modes)} = (0x5401, 0x5402);
my ($terminal, $job, $is_suspended);

sub tell_terminal { ioctl($terminal, $IOCTL{ $_[0] }, $_[1]) }

# Process 1 leads the terminal's session, since the kernel lets Ctrl-Z stop only a job whose parent is in its session.
sub open_terminal {
    one('terminal') or return;
    sysopen(my $master, '/dev/ptmx', $READ_WRITE | $NOT_CONTROLLING | $NON_BLOCKING) or die "terminal: $!\n";
    my ($number, $modes, $UTF8) = (pack('l', 0), "\0" x 64, 0x4000);
    ioctl($master, $IOCTL{unlock}, $number) && ioctl($master, $IOCTL{number}, $number) or die "terminal: $!\n";
    sysopen($terminal, '/dev/pts/' . unpack('l', $number), $READ_WRITE | $NOT_CONTROLLING) or die "terminal: $!\n";
    call('setsid');
    tell_terminal('control', 0) && tell_terminal('get_modes', $modes) or die "terminal: $!\n";
    substr($modes, 0, 4) = pack 'L', $UTF8 | unpack 'L', $modes;
    tell_terminal('set_modes', $modes);
    resize_terminal(split ' ', one('terminal'));
    return $master;
}

sub resize_terminal { $terminal && tell_terminal('resize', pack 'S S x4', @_) }

# In the command's process. Without a terminal, it gets a session of its own.
sub become_job {
    $terminal or return call('setsid');
    local $SIG{TTOU} = 'IGNORE';
    setpgrp(0, 0) && tell_terminal('foreground', pack 'l', $$) or die "terminal: $!\n";
}

sub use_terminal { call('dup3', fileno $terminal, 0 + $_, 0) for all('terminalDescriptor') }

sub follow_job { $job = $_[0] if one('job') }

# The host enforces no limit while it is suspended itself, so no process may go on.
sub suspend_all {
    $is_suspended = 1;
    kill 'STOP', -1;
    report('{"event":"suspended"}');
}

# A traced process also stops for each signal that it gets, and only a real stop comes with an event.
sub on_job_stop {
    my ($process, $status) = @_;
    return if !$terminal || $process != $job || $is_suspended;
    my ($signal, $event, $TRAP) = ($status >> 8 & 0xff, $status >> 16, 5);
    open(my $state, '<', "/proc/$process/stat") or return;
    suspend_all() if $event ? $signal != $TRAP : do { local $/; <$state> } =~ /\) T [^)]*\z/;
}

sub serve_job {
    local ($_) = @_;
    $job or return;
    resize_terminal("$1", "$2") if /^\{"rows":(\d+),"columns":(\d+)\}$/;
    kill "$1", -$job if /^\{"signal":(\d+)\}$/;
    suspend_all() if $_ eq '{"suspended":true}';
    $is_suspended = 0, kill 'CONT', -1 if $_ eq '{"suspended":false}';
}

1;
