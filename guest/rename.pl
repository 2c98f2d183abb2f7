# An overlay cannot rename a folder that was there before the run, but it can rename each file in it. So before such a
# call goes on, process 1 puts a new folder with the same content in that one's place. The run could do all of this itself.
# No other process can name a file meanwhile, since each such call waits for process 1.
# The folder's files then count towards the disk limit, and a process whose current folder was in it must enter it
# again.

my ($CURRENT_FOLDER, $NO_FOLLOW, $CROSS_DEVICE, $MAX_XATTR) = (-100, 0x100, 18, 65536);

sub names_in {
    opendir(my $folder, $_[0]) or die;
    return grep { $_ ne '.' && $_ ne '..' } readdir $folder;
}

# Dies if the folder is too large, or has another file system mounted in it.
sub check_tree {
    my ($path, $device, $room) = @_;
    my ($own_device) = lstat $path or die;
    die if --$$room < 0 || -d _ && $own_device != $device;
    check_tree("$path/$_", $device, $room) for -d _ ? names_in($path) : ();
}

sub read_xattr {
    my ($call, @arguments) = @_;
    my $size = try($call, @arguments, my $buffer = "\0" x $MAX_XATTR, $MAX_XATTR);
    return $size > 0 ? substr($buffer, 0, $size) : '';
}

# Gives a function that sets this folder's present mode, times and extended attributes on a folder.
sub attributes_of {
    my ($path, $BASIC_FACTS) = ($_[0], 0x7ff);
    call('statx', $CURRENT_FOLDER, $path, $NO_FOLLOW, $BASIC_FACTS, my $facts = "\0" x 256);
    my ($mode, @times) = unpack 'x28 S x34 q L x4 x32 q L', $facts;
    my %xattrs = map { $_ => read_xattr('lgetxattr', $path, "$_") } split /\0/, read_xattr('llistxattr', $path);
    return sub {
        my ($to) = @_;
        try('lremovexattr', $to, "$_") for grep { !exists $xattrs{$_} } split /\0/, read_xattr('llistxattr', $to);
        try('lsetxattr', $to, "$_", "$xattrs{$_}", length $xattrs{$_}, 0) for keys %xattrs;
        chmod $mode & 07777, $to;
        try('utimensat', $CURRENT_FOLDER, $to, pack('q4', @times), $NO_FOLLOW);
    };
}

# Each step adds to `$undo` what takes it back. `$linked` has the new path of each file with several names.
sub move_tree {
    my ($from, $to, $undo, $linked) = @_;
    my ($device, $inode, $mode, $names) = lstat $from or die;
    if (!-d _) {
        # An overlay would make a separate file of each name.
        my $first = $names > 1 ? $linked->{"$device $inode"} //= $to : $to;
        if ($first eq $to) { rename $from, $to or die }
        else               { link $first, $to or die }
        push @$undo, sub { rename $to, $from; unlink $to };
        $first eq $to or unlink $from or die;
        return;
    }
    my $set_attributes = attributes_of($from);
    push @$undo, sub { rmdir $to; $set_attributes->($from) };
    chmod $mode & 07777 | 0700, $from or die;
    mkdir $to, 0700 or die;
    move_tree("$from/$_", "$to/$_", $undo, $linked) for names_in($from);
    rmdir $from or die;
    push @$undo, sub { mkdir $from, 0700; chmod 0700, $to };
    $set_attributes->($to);
}

# Returns false if the overlay is still in the way. The folder is then as it was, and the call fails as it would have.
sub make_renameable {
    my ($path, $new_path, $device) = @_;
    my $new_parent = $new_path =~ s{/[^/]*\z}{}r;
    # A rename that fails for another reason must change nothing.
    return 1 if index("$new_path/", "$path/") == 0 || (stat $new_parent)[0] != $device || !may_write($new_parent);
    return 1 if lstat $new_path && !(-d _ && eval { names_in($new_path) == 0 });

    my $spare = $path =~ s{[^/]*\z}{sprintf '.cordon-%08x', rand 2**32}er;
    return if lstat $spare;
    return rename $spare, $path if rename $path, $spare;
    return 1 if $! != $CROSS_DEVICE;
    my ($room, @undo) = one('maxRenamed');
    return 1 if eval {
        check_tree($path, $device, \$room);
        move_tree($path, $spare, \@undo, {});
        rename $spare, $path;
    };
    $_->() for reverse @undo;
    return;
}

1;
