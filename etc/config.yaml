# Every setting of knn-milter, at its default. Relative paths start from this file's folder.

# The service that the mail server talks to.
milter:
  # `unix:/path` or `inet:host:port`.
  socket: "unix:/run/knn-milter/milter.sock"
  # Permissions of a unix socket, in octal.
  socket_mode: "0660"
  # The group of a unix socket. Empty: the one that a new file in its folder gets.
  socket_group: ""
  # Worker processes.
  workers: 2
  # Seconds after which a message is accepted without a verdict.
  deadline: 10.0
  # Connections that one worker scans. Mail on further ones is only marked.
  max_connections: 1000
  # Recipients whose settings count. Mail to more gets headers but no action.
  max_recipients: 1000
  # Write X-Knn-* headers, leave X-Spam-* headers alone and take no action.
  shadow: false
  # Mail that a filter before this one has flagged as spam stays flagged.
  keep_spam_flag: false
  # Mail from clients that logged in passes untouched.
  skip_authenticated: true
  # Mail from these networks passes untouched.
  skip_networks: []
  # `host:port` for Prometheus metrics, such as 127.0.0.1:9830. Empty: off.
  metrics: ""

# What happens to spam besides getting headers.
actions:
  # Put before the subject of spam, such as "[SPAM]". Empty: nothing.
  subject_tag: ""
  # Spam with this score or more is held in the queue. null: none.
  hold_score: null
  # Spam with this score or more is refused. null: none.
  reject_score: null

# Other checkers' Authentication-Results headers are believed only if they start with one of these names.
authserv_ids: []

# Mail that is always ham. An address or domain needs aligned DKIM, SPF or DMARC, unless `via NETWORK...` or
# `unverified` follows it.
allow:
  # Addresses, domains (with their subdomains) and client networks.
  senders: []
  # Files of senders, one a line.
  sender_files: []
  # Keywords and phrases in the subject or the visible text.
  phrases: []
  # Files of keywords and phrases, one a line.
  phrase_files: []

# Mail that is always spam.
block:
  # Addresses, domains (with their subdomains) and client networks.
  senders: []
  # Files of senders, one a line.
  sender_files: []
  # Keywords and phrases in the subject or the visible text.
  phrases: []
  # Files of keywords and phrases, one a line.
  phrase_files: []

# theta, actions, allow and block for a recipient address or domain. With several recipients the most lenient
# wins. For example:
# recipients: {example.org: {actions: {reject_score: 15}}, abuse@example.org: {theta: 0.99, actions: {}}}
recipients: {}

# The folder that holds the examples and the models.
state_dir: "/var/lib/knn-milter"

# SpamAssassin's protocol, for spamc and Exim. The milter's workers serve it.
spamd:
  # As milter.socket, such as unix:/run/knn-milter/spamd.sock. Empty: off.
  socket: ""
  # Permissions of a unix socket, in octal.
  socket_mode: "0660"
  # The group of a unix socket, such as Debian-exim.
  socket_group: ""
  # It is added to a client's user name that has no domain.
  domain: ""
  # Who may teach by TELL, in any user's name: local accounts on a unix socket, or networks on an inet one.
  tell_from: []
  # Take the envelope from the top of the message, and check the sender in DNS. Only for arriving mail.
  trust_received: false
  # Of a larger message, only so much is judged, and it gets no headers.
  max_megabytes: 256
  # Connections that one worker serves at once. Further ones wait.
  max_connections: 200
  # A client may be silent this long, and take ten times that in all.
  idle_seconds: 30.0

# What is looked up about a sender.
dns:
  # Check SPF, DKIM, DMARC, reverse DNS and the block lists. false: ask DNS nothing.
  enabled: true
  # Resolvers, each `host` or `host:port`. Empty: those of /etc/resolv.conf.
  servers: []
  # Seconds that a message waits for all of its look-ups.
  timeout: 3.0
  # Block lists of clients, such as zen.spamhaus.org: each a zone, perhaps followed by the codes that count.
  client_lists: []
  # Block lists of the domains in links, such as dbl.spamhaus.org.
  link_lists: []
  # Addresses and networks of hosts that pass mail on to you, and whose Received headers are believed.
  relays: []

# Our own DKIM, ARC and DMARC checks.
authentication:
  # Starts our Authentication-Results header. Empty: `knn-milter.` and this machine's name.
  name: ""
  # Forwarders, by the d= of their ARC-Seal, that are believed when they say that the From domain passed.
  arc_sealers: ["google.com", "microsoft.com", "messagingengine.com"]

# Who you are. A stranger who poses as you is strong evidence of fraud.
site:
  # Your domains. Each includes its subdomains.
  domains: []
  # Names that a stranger must not use, each with any outside addresses: `Given Family <own@example.org>`.
  people: []
  # Files of such entries, one a line, or CSV tables with headings.
  people_files: []
  # Other domains and addresses that may resemble your domains, or write in your people's names.
  partners: []

# Which rules run.
rules:
  # Rule files of your own, read after the built-in rules.
  files: []
  # Names of rules that never run.
  disabled: []
  # Names of rules that the nightly job never retires.
  pinned: []

# What is remembered of passing mail.
recent:
  # Days for which a scanned message's envelope and signals wait for a report of it. 0: none are kept.
  signal_days: 28
  # Days for which keyed hashes record whom users who logged in wrote to. 0: none are kept.
  correspondent_days: 365

# The record of verdicts that `history` and the console search.
history:
  # Days for which a verdict is kept, with its envelope and subject. 0: no history.
  days: 14
  # Beyond this size, the oldest go sooner.
  max_megabytes: 2000
  # Which mail has its bounded copy kept, to read and to learn: flagged (spam or unsure), all or none.
  copies: "flagged"

# The console. `knn-milter password` sets its password.
web:
  # As milter.socket, such as inet:127.0.0.1:7831. Empty: no console.
  socket: ""
  # Permissions of a unix socket, in octal.
  socket_mode: "0660"
  # The group of a unix socket, such as your web server's.
  socket_group: ""
  # The names that browsers reach it by. localhost and IP addresses always work.
  hosts: []

# The classifier.
model:
  # `learned`, or `paper` for the far less accurate classifier of Smithrud, McElroy and Andonie: 63 attributes,
  # Euclidean distance and no condensation. A change takes effect at the next `maintain`.
  classifier: "learned"
  # Neighbours that vote. null: 15, or 3 for `paper`.
  k: null
  # The vote that makes a message spam. null: set each night from your mail, or 0.7 for `paper`.
  theta: null
  # The share of ham that an automatic theta may flag.
  false_positive_rate: 0.001
  # Examples of each class that it takes to fit a model. With 25 times that much ham, a quarter as much spam
  # will do.
  min_examples: 20

# The neighbours by meaning.
meaning:
  # Whether neighbours by meaning vote on doubtful mail, if the encoder is there.
  enabled: true
  # The folder with the encoder's model.onnx and tokenizer.json. `knn-milter fetch-model` fills it.
  model: "/usr/local/share/knn-milter/encoder"
  # Examples that one night may encode. Each is encoded only once.
  most_encoded: 3000

# The search for neighbours.
engine:
  # `cpu`, `cuda`, or `auto` to use a GPU if there is one and the references are many.
  backend: "auto"
  # The GPUs that share the references, by number. Empty: the first.
  devices: []

# The `maintain` command.
nightly:
  # `local`, or `spark` or `mapreduce`, which need the extra of that name and Java.
  engine: "local"
  # The URL of Spark's master.
  spark_master: "local[*]"
  # What `hadoop classpath` prints, for a cluster. Empty: Hadoop's local runner.
  hadoop_classpath: ""
  # The path of a Python with knn-milter on the cluster's nodes. Empty: this one's.
  hadoop_python: ""
  # Seeds every random choice, so that the same examples give the same model.
  seed: 0
  # Weights are fitted on this many of the newest examples; older ones can still be references.
  fit_examples: 50000
  # Generations kept for `rollback`.
  generations: 4
  # Pruning by information gain and cost.
  prune:
    # Whether rules, attributes and hashed features are pruned at all.
    enabled: true
    # A rule with more information gain stays, whatever it costs.
    keep_gain: 0.002
    # A rule, attribute or hashed feature with less is dropped.
    drop_gain: 1e-09
    # A rule whose value metric is below this retires.
    min_value: -0.005
    # A rule or attribute is dropped if the held-out entropy, in bits, falls by more than this without it.
    min_entropy_fall: 0.0
  # The choice of references among the examples.
  condense:
    # CFKNN in `rounds` with a falling threshold, `serial` with a fixed one, or `none`.
    form: "rounds"
    # The entropy threshold of the first round.
    first_alpha: 0.95
    # Thresholds for the last round, or for `serial`: the first that loses no accuracy wins.
    last_alphas: [0.7, 0.5, 0.3]
    # Rounds.
    rounds: 5
    # Examples of each class to start from.
    seeds: 100
    # No larger share of the examples is chosen, once they are many.
    max_share: 0.1
    # No more are chosen, which bounds the cost of a message.
    max_references: 20000
  # How long examples are kept.
  retention:
    # Beyond this the oldest examples are dropped, reports last.
    max_examples: 1000000
    # Examples learned longer ago than this are dropped, except reports.
    max_age_days: 3650

# The `imap` command.
imap:
  # The IMAP server, as its certificate names it.
  host: ""
  # null: 993, or 143 for starttls.
  port: null
  # tls or starttls. The certificate is always verified.
  security: "tls"
  # Certificates to trust, in PEM. null: the system's.
  ca_file: null
  # The login name.
  user: ""
  # A file whose first line is the password.
  password_file: null
  # For OAuth 2, in place of password_file: a shell command that prints the token.
  token_command: ""
  # The account's address, as for `learn --user`. Empty: the login name.
  address: ""
  # The folder of ham and new mail.
  inbox: "INBOX"
  # The folder of spam. Empty: the one that is marked, or else named, as Junk.
  junk: ""
  # Mail that nobody moved counts once it was read this long ago.
  review_days: 1.0
  # Only this many of each folder's latest messages are looked at.
  max_messages: 10000

# Several servers that share what they learn, through PostgreSQL.
cluster:
  # Such as postgresql://knn@db.example.com/knn, with no password. Empty: no cluster.
  database: ""
  # A file whose first line is the database's password.
  password_file: null
  # Certificates to trust, in PEM. TLS to another host is verified.
  ca_file: "/etc/ssl/certs/ca-certificates.crt"
  # This server's name in `status`. Empty: its host name.
  node: ""
