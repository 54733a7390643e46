GTUBE:
  description: The standard test string, which always makes a message spam.
  body: '(?-i)XJS\*C4JDBQADN1\.NSBN3\*2IDNEN\*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL\*C\.34X'
LURE_ACCOUNT:
  description: Asks the reader to verify an account.
  body: 'verify your (account|identity)'
  header: {Subject: '^verify\b'}
HTML_ONLY:
  description: HTML with no plain alternative.
  fact: HTML_ONLY
