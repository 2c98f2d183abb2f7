# The part of process 1 that follows what a run writes in a live workspace. It tells the host of each path, so that the
# run's changes can be told from other people's. It also keeps those calls waiting until the checkpoint is complete.

my $LIVE      = join '|', '(?!)', map { quotemeta } all('liveFolder');
my $is_saving = one('isSaving');
my (@waiting, $unstarted, $last_packages);

# One report covers a whole folder of packages, since an install writes thousands of files there.
sub report_writes {
    my ($covers_below, @paths) = @_;
    for my $path (@paths) {
        my ($packages) = $path =~ m{^((?:$LIVE)(?:/.*?)??/(?:node_modules|site-packages))/}so;
        next if defined $packages && $packages eq $last_packages;
        $last_packages = $packages;
        my $is_tree = $covers_below || defined $packages;
        report(sprintf '{"event":"wrote","hex":"%s","isTree":%s}', unpack('H*', $packages // $path), $is_tree ? 'true' : 'false');
    }
}

# Takes a call, as `inspect` has it, and the real paths that it is about to change. Returns whether the call has to wait.
sub on_write {
    my ($call, $action, @paths) = @_;
    @paths = grep { defined && m{^(?:$LIVE)(?:/|\z)}o } @paths or return;
    return if $action eq 'mkdir' && lstat $paths[0];
    push(@waiting, [$call, $action eq 'rename', @paths]), return 'held' if $is_saving;
    report_writes($action eq 'rename', @paths);
    return;
}

# Closing its channel starts the command. One that cannot be watched does not start until the checkpoint is complete.
sub start_command {
    my ($channel, $is_watched) = @_;
    if ($is_saving && !$is_watched) { $unstarted = $channel }
    else                            { close $channel }
}

sub release_writes {
    $is_saving = 0;
    close $unstarted if $unstarted;
}

# Called from the main loop, since the host may be heard in the middle of another call.
sub resume_writes {
    for ($is_saving ? () : splice @waiting) {
        my ($call, @write) = @$_;
        report_writes(@write);
        forget_paths();
        pass_call(@$call);
    }
}

1;
