# Runs when a message is moved out of Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

# Deleting spam, or sorting it within Junk, is no rescue.
if environment :matches "imap.mailbox"
        ["*Trash*", "*Deleted Items*", "*Deleted Messages*", "Junk*", "INBOX?Junk*", "Spam", "INBOX?Spam"] {
    stop;
}

if environment :matches "imap.user" "*" {
    pipe :copy "knn-milter-learn" ["ham", "${1}"];
}
