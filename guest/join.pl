# The part of process 1 that starts later commands in a sandbox which has outlasted its first. Each is confined as the
# first was, and has its own streams and its own descriptor for watching. The host's half is src/sandbox/linux/join.ts.
# The sandbox's other processes can stop a command that is starting, so nothing here waits for one.

# The descriptor on which the present call came, and the later command that made it, if one did.
our ($listener, $joined_id);

# By id: a command's process, whether that has `ended`, and its `channel` while it starts or else its `listener`.
my (%joined, @requested, $has_joined);

sub request_join { push @requested, [@_] }
sub tell_joined  { report(qq({"event":"joined","id":$_[0],"message":$_[1]})) }

# Gives a copy of a descriptor, clear of the low numbers at which a command expects its own.
sub moved_up {
    my ($COPY, $FIRST) = (0, 32);
    return 0 + (fcntl($_[0], $COPY, $FIRST) || exit 125);
}

sub become_joined_command {
    my ($settings, $channel, @pipes) = @_;
    $SIG{TERM} = 'DEFAULT';
    my ($channel_fd, @streams) = map { moved_up($_) } $channel, @pipes;
    use_streams($channel_fd, @streams);
    replace_settings($settings);
    open(my $moved, '+<&=', $channel_fd) or exit 125;
    become_command($moved);
}

sub start_joined {
    my ($id, $pipe_count, $hex) = @_;
    my ($UNIX, $PACKETS, @inner, @outer) = (1, 5);
    my $refuse = sub { tell_joined($id, '{"event":"refused"}') };
    for my $index (0 .. $pipe_count - 1) {
        pipe(my $from, my $to) or return $refuse->();
        push @inner, $index ? $to   : $from;
        push @outer, $index ? $from : $to;
    }
    socketpair(my $channel, my $to_launcher, $UNIX, $PACKETS, 0) or return $refuse->();
    forget_attempts();
    my $process = fork // return $refuse->();
    if ($process == 0) {
        $joined_id = $id;
        become_joined_command(pack('H*', $hex), $to_launcher, @inner);
    }
    $has_joined = 1;
    $joined{$id} = { process => $process, channel => $channel };
    hand_out($_, qq({"event":"joined","id":$id,"message":{"event":"pipe"}})) for @outer;
    tell_joined($id, '{"event":"started"}');
}

# Signals a command's session and what descends from it. A process that has left both is one that it left running.
sub signal_joined {
    my ($id, $signal) = @_;
    my ($MAX_PASSES, $first, %is_signalled) = (20, ($joined{$id} // return)->{process});
    for (1 .. ($signal eq 'KILL' ? $MAX_PASSES : 1)) {
        my (%children, @found);
        opendir(my $all, '/proc') or return;
        for my $process (grep { /^\d+\z/ && $_ != 1 } readdir $all) {
            open(my $stat, '<', "/proc/$process/stat") or next;
            sysread($stat, my $text, 1024) or next;
            my (undef, $parent, undef, $session) = split ' ', substr($text, rindex($text, ')') + 1);
            if ($session == $first || $process == $first) { push @found, $process }
            else                                          { push @{ $children{$parent} }, $process }
        }
        for (my $next = 0; $next < @found; $next++) { push @found, @{ delete $children{ $found[$next] } // [] } }
        my @new = grep { !$is_signalled{$_}++ } @found or return;
        kill $signal, @new;
    }
}

# Whether every process that a descriptor watched has gone. Asking such a descriptor for a call could wait for ever.
sub is_deserted {
    my ($READABLE, $HUNG_UP) = (1, 16);
    return 0 if !$has_joined;
    my $polled = pack 'l s s', $_[0], $READABLE, 0;
    1 while syscall(0 + one('syscall.ppoll'), $polled, 1, my $at_once = "\0" x 16, 0, 0) < 0 && $! == 4;
    return unpack('x6 s', $polled) & $HUNG_UP;
}

sub forget_if_gone {
    my ($id) = @_;
    return if !$joined{$id}{ended} || defined $joined{$id}{listener} || $joined{$id}{channel};
    delete $joined{$id};
    tell_joined($id, '{"event":"gone"}');
}

sub on_reaped {
    my ($process, $status) = @_;
    my ($id) = grep { $joined{$_}{process} == $process && !$joined{$_}{ended} } keys %joined or return;
    $joined{$id}{ended} = 1;
    my $is_last = kill(0, -1) ? 'false' : 'true';
    tell_joined($id, qq({"event":"ended","status":$status,"isLast":$is_last}));
    forget_if_gone($id);
}

# Starts the commands that the host has asked for, and gives the descriptors to wait on, as `select` takes them.
sub joined_channels {
    start_joined(@{ shift @requested }) while @requested;
    my $channels = '';
    vec($channels, $_, 1) = 1 for map { $_->{channel} ? fileno $_->{channel} : $_->{listener} // () } values %joined;
    return $channels;
}

sub serve_joined {
    my ($readable) = @_;
    for my $id (keys %joined) {
        my $command = $joined{$id};
        my $fd      = $command->{channel} ? fileno $command->{channel} : $command->{listener};
        next if !defined $fd || !vec($readable, $fd, 1);
        if ($command->{channel}) {
            $command->{listener} = receive_descriptor($fd);
            close delete $command->{channel};
        }
        elsif (is_deserted($fd)) {
            forget_connections($fd);
            try('close', 0 + delete $command->{listener});
        }
        else {
            # What a command has left running belongs to the run.
            local ($listener, $joined_id) = ($fd, $command->{ended} ? undef : $id);
            watch_call();
        }
        forget_if_gone($id);
    }
}

1;
