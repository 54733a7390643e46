# Built-in rules on how a message is put together.

MIME_DAMAGED:
  description: A missing boundary, a broken encoding, too many parts, or a PDF that crashes or stalls its reader.
  fact: DAMAGED
MIME_CLIPPED:
  description: Headers, text or styles beyond the limits.
  fact: CLIPPED
CHARSET_UNKNOWN:
  description: The text names a charset that does not exist, or that it is plainly not in.
  fact: UNKNOWN_CHARSET
TEXT_IN_BASE64:
  description: The text is in base64.
  fact: BASE64_TEXT
TEXT_EMPTY:
  description: There is no visible text outside attachments.
  fact: EMPTY
TEXT_INVISIBLE_MARKS:
  description: Invisible characters split Latin words.
  fact: INVISIBLE_CHARACTERS
  start: 0.5
TEXT_LOOKALIKES:
  description: Latin words hold letters of another script, or styled letters.
  fact: LOOKALIKES
  start: 0.5
HTML_ONLY:
  description: HTML with no plain alternative.
  fact: HTML_ONLY
HTML_HIDDEN_TEXT:
  description: More hidden text than a newsletter's preview line.
  fact: HIDDEN_TEXT
HTML_IMAGE_ONLY:
  description: Pictures and hardly any text.
  fact: IMAGE_ONLY
HTML_FORM:
  description: The message holds a form.
  fact: FORM
HTML_SCRIPT:
  description: The message holds a script, a frame or an embedded object.
  fact: SCRIPT
DISGUISED:
  description: Two or more ways of hiding what it says.
  meta: 2 of (TEXT_INVISIBLE_MARKS, TEXT_LOOKALIKES, HTML_HIDDEN_TEXT, HTML_IMAGE_ONLY, MIME_DAMAGED, CHARSET_UNKNOWN)
  start: 1
