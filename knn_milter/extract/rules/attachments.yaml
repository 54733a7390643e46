# Built-in rules on attachments. An attachment's line is its MIME type, a space and its name.

ATTACH_PROGRAM:
  description: An attachment runs when opened.
  attachment: '\.(exe|scr|pif|bat|cmd|vbs|vbe|jse|wsf|wsh|hta|lnk|msi|msix|jar|cpl|chm|xll)$'
  start: 6
ATTACH_SCRIPT:
  description: An attachment may run when opened, though programmers send such files too.
  attachment: ['\.(js|ps1|reg|url|apk|iqy)$', '^application/x-(msdownload|msdos-program|dosexec)']
  start: 1.5
ATTACH_DISK_IMAGE:
  description: A disk image or a rare archive, which gets past scanners.
  attachment: '\.(iso|img|vhdx?|ace|arj|lzh|cab|r0\d)$'
  start: 3
ATTACH_ARCHIVE:
  description: A common archive.
  attachment: '\.(zip|rar|7z)$'
ATTACH_MACROS:
  description: An office document that can run code.
  attachment: '\.(docm|dotm|xlsm|xlsb|xlam|xll|pptm|ppam|one)$'
  start: 1
ATTACH_WEB_PAGE:
  description: A web page or a drawing that can hold a script or a sign-in form.
  attachment: '\.([sx]?html?|svg)$'
  start: 0.5
ATTACH_DOUBLE_SUFFIX:
  description: An attachment's name poses as a document's.
  attachment: '[._](pdf|docx?|xlsx?|jpe?g)[ ._]*\.(exe|com|scr|js|vbs|lnk|s?html?|svg|rar|7z|iso|img)$'
  start: 3.5
ATTACH_ACTIVE_PAGE:
  description: An attached page, and a form or a script.
  meta: ATTACH_WEB_PAGE and (HTML_FORM or HTML_SCRIPT)
  start: 1.5
ATTACH_NAMED_PAYMENT:
  description: An attachment's name speaks of a payment or an order.
  attachment: ' .*(invoice|payment|remittance|swift|purchase.order|quotation)'
ATTACH_RISKY_PAYMENT:
  description: A payment or an order, in a kind of file that no accounts office sends.
  meta: >-
    (ATTACH_NAMED_PAYMENT or SUBJECT_PAYMENT or LURE_INVOICE or FALSE_INQUIRY)
    and (ATTACH_PROGRAM or ATTACH_SCRIPT or ATTACH_DISK_IMAGE or ATTACH_MACROS or ATTACH_ACTIVE_PAGE)
  start: 2.5
ATTACH_PACKED_PAYMENT:
  description: A payment or an order in an archive, which hides what kind of file it is.
  meta: (ATTACH_NAMED_PAYMENT or SUBJECT_PAYMENT or LURE_INVOICE or FALSE_INQUIRY) and ATTACH_ARCHIVE
  start: 1.5
ATTACH_SIGNATURE:
  description: The message is signed with OpenPGP or S/MIME.
  ham: true
  attachment: '^application/(pgp|(x-)?pkcs7)-signature'
