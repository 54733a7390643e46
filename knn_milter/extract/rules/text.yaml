# Built-in rules on the visible text that are about no kind of fraud.

GTUBE:
  description: The standard test string, which always makes a message spam.
  body: '(?-i)XJS\*C4JDBQADN1\.NSBN3\*2IDNEN\*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL\*C\.34X'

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
