# Built-in rules on headers.

# The sender

FROM_NAMES_BRAND:
  description: The sender's display name is a brand that phishing often borrows.
  header:
    From: '^[^<]*\b(paypal|microsoft|office ?365|onedrive|sharepoint|docusign|dropbox|wetransfer|netflix|amazon|apple id|icloud|linkedin|facebook|instagram|coinbase|metamask|binance|wells fargo|bank of america|american express|mcafee|norton ?(lifelock|antivirus|360|security)|geek squad|fedex|dhl express|usps|royal mail|walmart|costco)\b[^<]*<'
FROM_BRAND_SITE:
  description: The sender's address is at one of those brands' own sites.
  ham: true
  header:
    From: '[@.](paypal|microsoft|microsoftonline|office365|onedrive|sharepointonline|docusign|dropbox|dropboxmail|wetransfer|netflix|amazon|amazonaws|apple|linkedin|facebookmail|instagram|coinbase|metamask|binance|wellsfargo|bankofamerica|americanexpress|mcafee|norton|bestbuy|geeksquad|fedex|dhl|usps|royalmail|walmart|costco)\.(com|net|io|ca|de|es|fr|it|nl|in|co\.uk|co\.jp|com\.au)>?$'
BRAND_SPOOF:
  description: The display name is a brand, but the address is not at a brand's site.
  meta: FROM_NAMES_BRAND and not FROM_BRAND_SITE
  start: 2
FROM_BRAND_LOOKALIKE:
  description: The sender's domain misspells a brand, or joins one to another word.
  header:
    From:
      - '(paypa1|paypai|micros0ft|rnicrosoft|amaz0n|arnazon|netfl1x|g00gle|faceb00k|app1e)'
      - '@(paypal|microsoft|amazon|netflix|apple|docusign|fedex)-(secur|support|verif|account|billing|service|alert)'
  start: 2.5
FROM_NAMES_HELPDESK:
  description: The display name poses as the reader's own mail or IT service.
  header:
    From: '^[^<@]*(mail admin|mail server|mail support|mail security|webmail|helpdesk|help desk|system admin|server admin|cpanel|account security)[^<@]*<'
  start: 1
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
    From: '@(gmail|googlemail|outlook|hotmail|yahoo|aol|icloud|yandex|gmx|proton|protonmail)\.[a-z.]+>?$'
FROM_CHEAP_TLD:
  description: The sender's domain ends in a suffix that is sold cheaply and much abused.
  header:
    From: '\.(top|xyz|icu|click|buzz|cfd|sbs|cyou|bond|rest|monster|quest|lol|mom|autos|beauty|boats|hair)>?$'
  start: 1.5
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
  header:
    Reply-To: '@(gmail|outlook|hotmail|yahoo|aol|yandex|gmx|proton|protonmail)\.[a-z.]+>?$'
REPLY_DIVERTED:
  description: Replies are diverted from the sender's site to a free mailbox.
  meta: REPLY_TO_FREEMAIL and REPLY_TO_ELSEWHERE and not LIST_ID
  start: 1
TO_UNDISCLOSED:
  description: The recipients are hidden.
  header: {To: ['undisclosed', '^"?recipients"? <']}
COLD_BLIND_COPY:
  description: Hidden recipients, with a free mailbox to answer to.
  meta: TO_UNDISCLOSED and (REPLY_TO_FREEMAIL or FROM_FREEMAIL)
  start: 1.5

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
    Subject: '(urgent|action required|action needed|immediate action|final (notice|warning|reminder)|last warning|respond now|attention required)'
SUBJECT_GREETING:
  description: The subject is only a greeting.
  header:
    Subject: '^(re: )?(hello|greetings?|good (day|morning|news)|dear (friend|sir|partner|beloved)|my dear|attention|attn)( dear| friend| to you)?[ .,!:]*$'
  start: 1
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
  meta: SUBJECT_REPLY and not (IN_THREAD or QUOTES_EARLIER or LIST_ID)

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

# Conversations and lists

IN_THREAD:
  description: It names the message that it answers.
  ham: true
  header: {In-Reply-To: '^<', References: '^<'}
TRUE_REPLY:
  description: It names an earlier message and quotes it.
  ham: true
  meta: IN_THREAD and QUOTES_EARLIER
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
