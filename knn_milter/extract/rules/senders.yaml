# Built-in rules on what is known of the sender.

DMARC_PASS:
  description: The From domain passed DMARC.
  ham: true
  signal: DMARC_PASS
DMARC_FAIL:
  description: The From domain failed DMARC.
  signal: DMARC_FAIL
  start: 1
DMARC_REFUSED:
  description: The From domain failed DMARC, and asks that such mail be quarantined or rejected.
  signal: DMARC_REFUSED
DKIM_PASS:
  description: A DKIM signature held.
  ham: true
  signal: DKIM_PASS
SPF_FAIL:
  description: SPF does not allow the sending host.
  signal: SPF_FAIL
  start: 1
FORWARDED:
  description: A forwarder that the site trusts saw the From domain pass.
  ham: true
  signal: FORWARDED
KNOWN_LIST:
  description: It came through a verified mailing list that the site knows.
  ham: true
  signal: KNOWN_LIST
FORGED_SENDER:
  description: The From domain disowns it, and no forwarding explains that.
  meta: DMARC_REFUSED and not (FORWARDED or KNOWN_LIST)
  start: 6
BRAND_FORGED:
  description: The address is at a brand's site, but failed DMARC.
  meta: FROM_BRAND_SITE and DMARC_FAIL
