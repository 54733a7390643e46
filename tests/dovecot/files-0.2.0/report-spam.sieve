# Runs when a message is moved or saved into Junk.
require ["copy", "environment", "imap4flags", "imapsieve", "variables", "vnd.dovecot.pipe"];

# `knn-milter imap --move` marks what it files, since its own verdict is no report.
if hasflag "$KnnFiled" {
    stop;
}

if environment :matches "imap.user" "*" {
    pipe :copy "knn-milter-learn" ["spam", "${1}"];
}
