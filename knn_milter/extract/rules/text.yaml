# Built-in rules on the visible text. Every alternative holds a long literal, which keeps the scan fast.

GTUBE:
  description: The standard test string, which always makes a message spam.
  body: '(?-i)XJS\*C4JDBQADN1\.NSBN3\*2IDNEN\*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL\*C\.34X'

# Phishing

GREETING_GENERIC:
  description: It greets a customer or a friend whose name it does not know.
  body: 'dear (customer|user|valued (customer|member|client)|account holder|email user|friend|beloved|beneficiary|sir/madam|sir or madam)'
LURE_VERIFY:
  description: Asks the reader to verify an account or payment details.
  body:
    - '(verify|validate|reactivate) your (account|identity|mailbox|wallet)'
    - '(update|confirm) your (billing|payment|card) (info|details|method)'
LURE_SUSPENSION:
  description: Says that an account is or will be shut.
  body:
    - '(account|mailbox|access) (will be|has been) (temporarily |permanently )?(suspended|deactivated|disabled|locked|limited|terminated|restricted)'
    - 'to avoid (suspension|deactivation|interruption|termination|losing)'
LURE_PASSWORD:
  description: Says that a password is expiring.
  body: ['password (expires|will expire|has expired|is set to expire)', 'keep (my|same|current) password']
LURE_MAILBOX:
  description: Says that a mailbox is full or that mail is held.
  body: 'mailbox (is (almost )?full|quota|storage)|(pending|undelivered) (incoming )?(messages|emails)|exceeded (its|your) storage'
  start: 1
LURE_SHARED_FILE:
  description: Says that a document, a fax or a voice message is waiting.
  body: '(shared|sent you) a (secure|protected|confidential) (document|file|message)|new voice ?(mail|message)|new fax message|protected document'
LURE_PARCEL:
  description: Says that a parcel is stuck.
  body:
    - '(unable to|could not|couldn''t) deliver your (package|parcel|shipment)'
    - '(package|parcel|shipment) (is on hold|is being held|could not be delivered)'
    - 'redelivery fee|unpaid customs|incomplete address'
LURE_INVOICE:
  description: Asks the reader to open a payment or an order.
  body: 'attached (the |our |is the )?(remittance|swift|payment (advice|slip|copy)|purchase order|proforma|outstanding invoice)|proof of payment'
LURE_BANK_CHANGE:
  description: Asks for payments to go to another account.
  body: 'bank(ing)? details have (been )?changed|our new bank account|(change|update) my direct deposit'
  start: 1
LURE_CALLBACK:
  description: Gives a number to call about a charge that the reader never made.
  body: ['did not authorize this (transaction|charge|purchase|payment)', 'been auto-?(renewed|debited)', 'to cancel.{0,40} call ']
LURE_QR_CODE:
  description: Asks the reader to scan a code with a phone.
  body: 'scan the (below |attached )?qr ?code'
LURE_FAVOUR:
  description: Asks for a quiet favour, as a fake colleague does.
  body: 'need a favou?r from you|handle a task|(purchase|buy) (some )?gift ?cards|your (whatsapp|cell phone) number'
  start: 1
LURE_TRANSFER:
  description: Asks for a payment in haste, or whether the reader is there to make one.
  body:
    - '(wire|bank|urgent|international) (transfer|payment)|(make|process|arrange|handle|send) (a|an|the|this) (payment|transfer|wire)'
    - 'are you (available|at your desk|in the office|around)|(keep|treat) (this|it) (as )?(confidential|between us)|gift ?cards'
LURE_MACROS:
  description: Asks the reader to let a document run code.
  body: 'enable (editing|macros)'
  start: 1
DEADLINE:
  description: Sets a deadline of hours.
  body: 'within (the next )?(12|24|48|72) ?(hours|hrs)|you have (24|48|72) hours|failure to (comply|verify|do so)'
PHISHING:
  description: A lure, from a false sender or with a suspect link.
  meta: >-
    (LURE_VERIFY or LURE_SUSPENSION or LURE_PASSWORD or LURE_MAILBOX or LURE_SHARED_FILE or LURE_PARCEL
    or LURE_QR_CODE or LINK_ASKS_SIGN_IN) and (BRAND_SPOOF or BRAND_FORGED or FROM_BRAND_LOOKALIKE
    or FROM_ADDRESS_IN_NAME or FROM_NAMES_HELPDESK or LINK_SUSPECT or ATTACH_WEB_PAGE)
  start: 3
PRESSURE:
  description: Three or more ways of hurrying or frightening the reader.
  meta: 3 of (GREETING_GENERIC, DEADLINE, SUBJECT_URGENT, LURE_VERIFY, LURE_SUSPENSION, LURE_PASSWORD, PRIORITY_HIGH)
  start: 1.5

# Fraud

FRAUD_FORTUNE:
  description: Names a fortune.
  body: ['million (united states?|us|u\.s\.?) dollars', 'million (usd|euros|pounds)', 'the (total )?sum of (us|\$|\d)', 'hundred thousand (united states?|us) dollars']
  start: 1
FRAUD_ESTATE:
  description: Tells of a dead client or a dying widow.
  body: 'next of kin|my late (client|husband|father)|deceased (client|customer)|inheritance fund|unclaimed fund|dormant account'
  start: 1.5
FRAUD_PAYOUT:
  description: Says that a fund, a card or a box is ready for the reader.
  body: 'compensation (fund|payment)|atm (visa |master )?card|consignment box|diplomatic agent|your (overdue |long awaited )fund|scam victims|donation of (us|\$|€)'
  start: 1.5
FRAUD_PROPOSAL:
  description: Offers a stranger a secret deal.
  body: 'business proposal|investment proposal|mutual benefit|strictly confidential|100% risk.free|your urgent (reply|response)|foreign partner|get back to me (for more|immediately|urgently)'
  start: 1
FRAUD_ASKS_DETAILS:
  description: Asks for the reader's personal details by mail.
  body: 'your full names?\b|copy of your (passport|id\b|identi)|marital status|your (home|residential) address'
  start: 0.5
ADVANCE_FEE:
  description: Two or more marks of advance-fee fraud.
  meta: >-
    2 of (FRAUD_FORTUNE, FRAUD_ESTATE, FRAUD_PAYOUT, FRAUD_PROPOSAL, FRAUD_ASKS_DETAILS, FROM_NAMES_OFFICIAL,
    REPLY_DIVERTED or COLD_BLIND_COPY)
  start: 2.5
FRAUD_PRIZE:
  description: Says that the reader has won.
  body: 'you have won\b|you''ve won\b|you have been (selected|chosen)|claim your (prize|reward|winning|free)|lucky winner'
  start: 1
FRAUD_LOAN:
  description: Offers a loan to a stranger.
  body: 'do you need a loan|we offer loans?\b|loan offer|% interest rate|project financing|bad credit'
  start: 1
FRAUD_EASY_MONEY:
  description: Promises money for nothing.
  body: 'guaranteed (returns?|profits?|income)|financial freedom|double your (money|bitcoin)|(week|day) from home|no experience (needed|required|necessary)'
  start: 1
CRYPTO_PAYMENT:
  description: Asks for cryptocurrency or for a wallet's keys.
  body: '(bitcoin|btc|usdt) (wallet|address)|in bitcoin|connect your wallet|(seed|recovery) phrase|wallet:? bc1q'
CLAIMS_HACK:
  description: Claims to have broken into the reader's device.
  body: 'access to your device|through your (webcam|camera)|i recorded you|installed a trojan|to all your contacts|pegasus spyware'
  start: 1
EXTORTION:
  description: Claims a break-in and asks for cryptocurrency.
  meta: CLAIMS_HACK and CRYPTO_PAYMENT
  start: 4

# Selling

SELLS_PILLS:
  description: Sells medicine or a miracle cure.
  body: 'viagra|\bcialis\b|levitra|erectile dysfunction|(no|without a?) ?prescription|online pharmacy|belly fat|male enhancement|cbd gummies'
  start: 1.5
SELLS_SEX:
  description: Advertises sex or dating.
  body: 'singles in your area|(hot|horny|lonely) (singles|girls|wives|housewives)|adult dating|my (nude|naked|private) (photos|pics)|free porn'
  start: 2
SELLS_GAMBLING:
  description: Advertises gambling.
  body: 'online casino|free spins|no deposit bonus|casino bonus'
  start: 1.5
SELLS_FAKES:
  description: Sells copies of luxury goods or software.
  body: 'replica (watch|rolex|handbag|bags)|rolex replica|oem software'
  start: 2
SELLS_LEADS:
  description: A cold offer of search ranking, web work or address lists.
  body: 'seo services|first page of google|(going through|checking) your website|(attendees?|verified e?mail) list|guest post|send you (a quote|a proposal|our price list)'
  start: 1.5
SELLS_FACTORY:
  description: A cold offer from a factory.
  body: 'we are a (professional |leading )(manufacturer|supplier|factory)|our main products|factory (direct )?price|free samples? (can|for|are)'
  start: 2
DENIES_SPAM:
  description: Says that it is not spam, or asks for a reply to stop it.
  body: 'this is not (a )?spam|is not unsolicited|reply (with )?"?(stop|remove)\b|"remove" in the subject|to be removed from (our|future)'
  start: 1

# Honest mail

QUOTES_EARLIER:
  description: It quotes an earlier message.
  ham: true
  body: [' wrote: >', ' writes: >', '-----original message-----', ' schrieb .{0,80}: >', 'crit : >']
HOLDS_PATCH:
  description: It holds a change to source code.
  ham: true
  body: ['diff --git ', ' \+\+\+ b/', 'signed-off-by: ']
RECEIPT_DETAILS:
  description: It has the details of a real receipt.
  ham: true
  body: ['ending (in|with) \d{4}', 'subtotal']
