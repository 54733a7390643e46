# Built-in rules on what is known of the sender. Each signal has a rule of its name.

# Authentication. A pass earns nothing, since spammers pass too. Plain forwarding breaks SPF, so the failures
# here and all the faults of a client come to 3 points at most.

SPF_PASS:
  description: SPF allows the sending host.
  ham: true
  signal: SPF_PASS
SPF_FAIL:
  description: SPF does not allow the sending host.
  signal: SPF_FAIL
  start: 0.5
SPF_SOFTFAIL:
  description: SPF doubts the sending host.
  signal: SPF_SOFTFAIL
  start: 0.3
DKIM_PASS:
  description: A DKIM signature held.
  ham: true
  signal: DKIM_PASS
DKIM_FAIL:
  description: It is signed, and no signature holds. Any mailing list's footer causes that.
  signal: DKIM_FAIL
  start: 0.1
DMARC_PASS:
  description: The From domain passed DMARC.
  ham: true
  signal: DMARC_PASS
DMARC_FAIL:
  description: The From domain failed DMARC.
  signal: DMARC_FAIL
  start: 0.5
DMARC_REFUSED:
  description: The From domain failed DMARC, and asks that such mail be quarantined or rejected.
  signal: DMARC_REFUSED
FROM_VERIFIED:
  description: DKIM or SPF vouches for the From domain.
  ham: true
  signal: FROM_VERIFIED
FROM_UNVERIFIED:
  description: Neither DKIM nor SPF vouches for the From domain.
  signal: FROM_UNVERIFIED
  start: 0.4
FORWARDED:
  description: A forwarder that the site trusts saw the From domain pass.
  ham: true
  signal: FORWARDED
  start: -1
FORGED_SENDER:
  description: The From domain disowns it, and no forwarding explains that.
  meta: DMARC_REFUSED and not (FORWARDED or KNOWN_LIST)
  start: 6
BRAND_FORGED:
  description: The address is at a brand's site, but failed DMARC.
  meta: FROM_BRAND_SITE and DMARC_FAIL and not (FORWARDED or KNOWN_LIST)
  start: 1

# The client

NO_REVERSE_DNS:
  description: The client's address has no name.
  signal: NO_REVERSE_DNS
  start: 1
REVERSE_DNS_UNCONFIRMED:
  description: The client's name does not lead back to its address.
  signal: REVERSE_DNS_UNCONFIRMED
  start: 0.5
REVERSE_DNS_GENERIC:
  description: The client's name is one of a pool's, made from its address.
  signal: REVERSE_DNS_GENERIC
  start: 0.5
HELO_INVALID:
  description: The client greeted with neither a full domain name nor its own address.
  signal: HELO_INVALID
  start: 0.5
CLIENT_LISTED:
  description: A block list holds the client.
  signal: CLIENT_LISTED
  start: 3
LINK_LISTED:
  description: A block list holds a link's domain.
  signal: LINK_LISTED
  start: 3
CLIENT_AND_LINK_LISTED:
  description: Block lists hold both the client and a link's domain.
  meta: CLIENT_LISTED and LINK_LISTED and not (FORWARDED or KNOWN_LIST or KNOWN_SENDER)
  start: 5

# The site's own mail

CORRESPONDENT:
  description: The verified sender is someone whom the recipient has written to.
  ham: true
  signal: CORRESPONDENT
  start: -4
REPLY_TO_OURS:
  description: It answers mail that the site sent, from a verified site that this went to.
  ham: true
  signal: REPLY_TO_OURS
  start: -4
KNOWN_SENDER:
  description: The sender is verified, and the site wrote first.
  ham: true
  meta: CORRESPONDENT or REPLY_TO_OURS
KNOWN_LIST:
  description: It came through a verified mailing list that the site knows.
  ham: true
  signal: KNOWN_LIST
  start: -1
BOUNCE_OF_OURS:
  description: A bounce of mail that the site sent.
  ham: true
  signal: BOUNCE_OF_OURS
  start: -4
BACKSCATTER:
  description: A bounce of mail that the site never sent.
  signal: BACKSCATTER
  start: 4

# Impersonation

FROM_OWN_DOMAIN:
  description: The From address is at one of the site's domains. Outside services send such mail honestly.
  signal: FROM_OWN_DOMAIN
OWN_DOMAIN_FORGED:
  description: The From address is the site's, and the site's SPF or DMARC record disowns the message.
  meta: FROM_OWN_DOMAIN and (DMARC_REFUSED or FROM_UNVERIFIED and SPF_FAIL) and not (FORWARDED or KNOWN_LIST)
  start: 6
OWN_DOMAIN_DOUBTED:
  description: The From address is the site's, and fails an SPF or DMARC record that asks for no action.
  meta: >-
    FROM_OWN_DOMAIN and (DMARC_FAIL or FROM_UNVERIFIED and SPF_SOFTFAIL)
    and not (OWN_DOMAIN_FORGED or FORWARDED or KNOWN_LIST)
  start: 2.5
FROM_LOOKALIKE_DOMAIN:
  description: The sender's domain, or that for replies, imitates one of the site's.
  signal: FROM_LOOKALIKE_DOMAIN
  start: 4
FROM_OWN_NAME:
  description: A stranger's address bears the name of one of the site's people, or the site's own address.
  signal: FROM_OWN_NAME
  start: 3.5
COLLEAGUE_FRAUD:
  description: Someone who poses as one of the site's people asks for money, a favour or a quick answer.
  meta: >-
    (FROM_OWN_NAME or FROM_LOOKALIKE_DOMAIN or OWN_DOMAIN_DOUBTED and REPLY_TO_ELSEWHERE) and not KNOWN_SENDER
    and (LURE_FAVOUR or LURE_BANK_CHANGE or LURE_TRANSFER or LURE_INVOICE or LURE_HASTE or SUBJECT_URGENT
    or MONEY_OR_HELP and (FROM_FREEMAIL or REPLY_TO_FREEMAIL or FROM_LOOKALIKE_DOMAIN))
  start: 5
OWN_SITE_PHISHING:
  description: A lure, in the site's name but not from the site.
  meta: LURE and (FROM_OWN_NAME or FROM_LOOKALIKE_DOMAIN) and not KNOWN_SENDER
  start: 1.5
