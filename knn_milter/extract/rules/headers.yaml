# Built-in rules on headers.

# The sender

FROM_NAMES_HELPDESK:
  description: The display name poses as the reader's own mail or IT service.
  header:
    From:
      - '^[^<@]*(mail.?(admin|server|support|security|team|service|notification|alert|system)|web ?mail|mailbox|help ?desk|(system|server|domain) admin|cpanel|account security|\bit (support|desk|service))[^<@]*<'
      - '^[^<@]*((邮箱|邮件|系统)管理员|邮件系统)[^<@]*<'
  start: 0.5
FROM_NAMES_RECIPIENT:
  description: The display name holds the recipient's domain, but the address is elsewhere.
  fact: RECIPIENT_IN_NAME
  start: 1
FROM_RECIPIENT_SITE:
  description: The sender's address is at the recipient's site.
  ham: true
  fact: SAME_SITE
FROM_VIA:
  description: A list or a service says whom it writes for.
  ham: true
  header: {From: ' via [^<]+<'}
FROM_NAMES_OFFICIAL:
  description: The display name is a bank officer, a lawyer or a world body.
  header:
    From: '^[^<@]*(barrister|united nations|world bank|monetary fund|central bank|federal reserve|federal bureau|western union|moneygram|diplomat|remittance)'
  start: 1
FROM_HONORIFIC:
  description: The display name starts with Mr, Mrs or the like.
  header: {From: '^"?(mrs?|miss|madam|sgt|capt|engr)[. ]'}
  start: 1
FROM_ADDRESS_IN_NAME:
  description: The display name holds an address at another site.
  fact: ADDRESS_IN_NAME
  start: 0.5
FROM_FREEMAIL:
  description: The sender uses a free mailbox.
  header:
    From: &free_mailboxes >-
      @((gmail|googlemail|outlook|hotmail|live|yahoo|ymail|aol|icloud|yandex|gmx|proton|protonmail|zohomail)(\.com?)?\.[a-z]+|(vip\.)?(qq|163|126|sina|foxmail|mail|email|usa|consultant|naver)\.com|(mail|list|bk|inbox)\.(ru|ua)) ?>?$
FROM_CHEAP_TLD:
  description: The sender's domain ends in a suffix that is sold cheaply and much abused.
  header:
    From: '\.(top|xyz|icu|click|buzz|cfd|sbs|cyou|bond|rest|monster|quest|lol|mom|autos|beauty|boats|hair|cam|tk|ml|ga|cf|gq)>?$'
  start: 1
FROM_GENERATED:
  description: The sender's name or address looks made by a program, one of thousands.
  header:
    From:
      - '@([a-z0-9-]+\.)*[a-z0-9]*[bcdfghjklmnpqrstvwxz]{6}[a-z0-9]*\.(com|cn|net|org|us|info|shop)>?$'
      - '[a-z]\d{4,}@[a-z-]+\d+\.[a-z0-9-]{5,}\.[a-z.]+>?$'
      - '@[a-z0-9.-]*(\d+-\d+-\d+-\d+\.|\.vps\.ovh\.net)'
      - '^[^<@]*[a-z][ .#]+\d{5,}"? (via [^<]+)?<'
  start: 1
FROM_TENANT_DEFAULT:
  description: The sender uses the default domain of a cloud account.
  header: {From: ['\.onmicrosoft\.com>?$', '\.firebaseapp\.com>?$']}
FROM_IS_RECIPIENT:
  description: The message claims to come from its own recipient.
  fact: TO_SELF
REPLY_TO_ELSEWHERE:
  description: Replies go to another site than the sender's.
  fact: FOREIGN_REPLY_TO
REPLY_TO_FREEMAIL:
  description: Replies go to a free mailbox.
  header: {Reply-To: *free_mailboxes}
REPLY_TO_OTHER:
  description: Replies go to another address than the sender's.
  fact: OTHER_REPLY_TO
REPLY_DIVERTED:
  description: Replies are diverted from the sender's site to a free mailbox, as a contact form's are too.
  meta: REPLY_TO_FREEMAIL and REPLY_TO_ELSEWHERE and not (FROM_VIA or FROM_FREEMAIL)
  start: 1
REPLY_TO_SECOND_MAILBOX:
  description: It is from one free mailbox and asks for replies at another, which will outlive the first.
  meta: FROM_FREEMAIL and REPLY_TO_FREEMAIL and REPLY_TO_OTHER
  start: 2
TO_UNDISCLOSED:
  description: The recipients are hidden.
  header: {To: ['undisclosed', '^"?recipients"? <']}
COLD_BLIND_COPY:
  description: Hidden recipients, with a free mailbox to answer to.
  meta: TO_UNDISCLOSED and (REPLY_TO_FREEMAIL or FROM_FREEMAIL)
  start: 1

# The subject

SUBJECT_SHOUTS:
  description: The subject is all in capitals.
  header: {Subject: '(?-i)^[A-Z]{2}[A-Z .,:!]{12,}$'}
  start: 0.5
SUBJECT_EXCLAIMS:
  description: The subject has repeated exclamation or dollar signs.
  header: {Subject: ['!!', '\$\$']}
SUBJECT_URGENT:
  description: The subject presses for action.
  header:
    Subject:
      - '(urgent|action.required|action needed|immediate action|final (notice|warning|reminder)|last warning|respond now|attention required)'
      - 'dringend|letzte (mahnung|warnung)|[úu]ltim[oa] (aviso|advertencia)|срочно|緊急|至急|紧急|【重要'
SUBJECT_GREETING:
  description: The subject is only a greeting.
  header:
    Subject: '^(re: )?(hello|greetings?|good (day|morning)|dear (friend|sir|partner|beloved)|my dear|attention|attn)( dear| friend| to you)?[ .,!:]*$'
  start: 0.5
SUBJECT_HAS_ADDRESS:
  description: The subject holds a mail address, as mail merges often put it.
  header: {Subject: '\w@[a-z0-9-]+\.[a-z]{2}'}
  start: 0.5
SUBJECT_PAYMENT:
  description: The subject announces a payment or an order to be opened.
  header:
    Subject: '(payment (advice|notification|copy|slip)|remittance|swift copy|purchase order|overdue invoice|outstanding (invoice|payment)|request for quot|wire transfer)'
SUBJECT_REPLY:
  description: The subject starts as a reply does.
  ham: true
  header: {Subject: '^(re|aw|sv): '}
FAKE_REPLY:
  description: The subject says Re, but nothing is answered or quoted.
  meta: SUBJECT_REPLY and not (IN_THREAD or QUOTES_EARLIER)
  start: 0.5
SUBJECT_BOUNCE:
  description: The subject is that of a mail server's report.
  header: {Subject: '^(returned mail|mail system error|delivery (reports? about|failed|failure)|message could not be delivered|undeliver(able|ed) mail)'}
FAKE_BOUNCE:
  description: It poses as a mail server's report, but a desktop program wrote it.
  meta: SUBJECT_BOUNCE and SENT_BY_DESKTOP and not SUBJECT_REPLY
  start: 3.5

# The sending program

PRIORITY_HIGH:
  description: The sender marked it as high priority.
  header: {X-Priority: '^1', X-MSMail-Priority: '^high'}
SENT_BY_SCRIPT:
  description: A web script or a mass mailer sent it.
  header:
    X-Mailer: '(phpmailer|leaf ?mailer|gammadyne|sendblaster|supermailer|turbo-mailer|atomic mail)'
    X-PHP-Originating-Script: '^'
    X-PHP-Script: '^'
SENT_BY_DESKTOP:
  description: It names a desktop mail program as its writer.
  header: {X-Mailer: '^(microsoft (office )?outlook|foxmail|the bat)'}

# Conversations and lists

IN_THREAD:
  description: It names the message that it answers.
  ham: true
  header: {In-Reply-To: '^<', References: '^<'}
TRUE_REPLY:
  description: It names an earlier message and quotes it.
  ham: true
  meta: IN_THREAD and QUOTES_EARLIER
DISCUSSES:
  description: It answers earlier mail, so any fraud in it may be what people are talking about.
  ham: true
  meta: SUBJECT_REPLY and (IN_THREAD or QUOTES_EARLIER)
LIST_ID:
  description: It names its mailing list.
  ham: true
  header: {List-Id: '^'}
LIST_POST:
  description: Readers may post to the list.
  ham: true
  header: {List-Post: '^<'}
LIST_ONE_CLICK:
  description: It offers one-click unsubscription, as large receivers demand of bulk senders.
  ham: true
  header: {List-Unsubscribe-Post: 'one-click'}
LIST_DISCUSSION:
  description: A reply on a discussion list.
  ham: true
  meta: LIST_ID and LIST_POST and IN_THREAD
PROPER_BULK:
  description: Bulk mail that is authenticated and easy to leave.
  ham: true
  meta: LIST_ONE_CLICK and DMARC_PASS and not BRAND_SPOOF
AUTO_SUBMITTED:
  description: It declares itself an automatic notice or reply.
  ham: true
  header: {Auto-Submitted: '^auto-'}
