# Runs when a mail client moves, copies or saves a message into any folder.
require ["environment", "imap4flags", "imapsieve", "special-use", "variables", "vnd.dovecot.execute",
         "vnd.dovecot.imapsieve"];

if environment :matches "imap.user" "*" {
    set "user" "${1}";
}
if environment :matches "imap.mailbox" "*" {
    set "to" "${1}";
}
if allof (environment :is "imap.cause" "COPY", environment :matches "vnd.dovecot.mailbox-from" "*") {
    set "from" "${1}";
}

# Junk is any folder marked \Junk, and those that mail clients make for themselves when they overlook the mark.
set "junk_names" "/Junk/Spam/Junk E-mail/Junk Email/INBOX.Junk/INBOX.Spam/";
if anyof (string :contains "${junk_names}" "/${to}/", specialuse_exists "${to}" "\\Junk") {
    set "to_junk" "yes";
}
if not string :is "${from}" "" {
    if anyof (string :contains "${junk_names}" "/${from}/", specialuse_exists "${from}" "\\Junk") {
        set "from_junk" "yes";
    }
}

# `knn-milter imap --move` marks what it files, since its own verdict is no report.
if hasflag "$KnnFiled" {
    if string :is "${to_junk}" "yes" {
        stop;
    } elsif string :is "${from_junk}" "yes" {
        removeflag "$KnnFiled";
    }
}

if string :is "${to_junk}" "yes" {
    if anyof (string :is "${from_junk}" "yes", specialuse_exists "${to}" "\\Trash") {
        stop;
    }
    set "event" "spam";
    set "folder" "${from}";
} elsif string :is "${from_junk}" "yes" {
    # Any folder but the inbox may be some client's Trash. A move there counts only if it undoes a report.
    if string :is "${to}" "INBOX" {
        set "event" "ham";
    } elsif specialuse_exists "${to}" "\\Trash" {
        stop;
    } else {
        set "event" "moved";
        set "folder" "${to}";
    }
} elsif allof (string :is "${from}" "", string :is "${to}" "INBOX") {
    # Some clients move a message by saving it anew. What the milter flagged can only have come from Junk.
    if header :matches "X-Spam-Status" "Yes, score=* vote=* theta=*" {
        set "event" "ham";
    } else {
        set "event" "saved";
    }
} else {
    stop;
}

# An argument must not be empty, hence the `in:`. Dovecot gives up connecting after 5 ms, which a busy machine can
# miss, and the receiver may be restarting. A report that arrives twice counts once.
if anyof (execute :pipe "knn-milter-receive" ["${event}", "${user}", "in:${folder}"],
          execute :pipe "knn-milter-receive" ["${event}", "${user}", "in:${folder}"],
          execute :pipe "knn-milter-receive" ["${event}", "${user}", "in:${folder}"],
          execute :pipe "knn-milter-receive" ["${event}", "${user}", "in:${folder}"]) {
    stop;
}
