# Built-in rules on links and attachments.

# A link's line is its target, a space and its text.

LINK_TEXT_MISMATCH:
  description: A link's text names one site and its target another.
  fact: LINK_MISMATCH
LINK_TO_IP:
  description: A link goes to a bare IP address.
  link: '^https?://\d+\.\d+\.\d+\.\d+([/: ]|$)'
  start: 1
LINK_USERINFO:
  description: A link hides its host behind a user name.
  link: '^https?://[^/ ?#@]+@'
  start: 1.5
LINK_PUNYCODE:
  description: A link's host is an international name, which may imitate another.
  link: '^https?://([a-z0-9-]+\.)*xn--'
LINK_SHORTENER:
  description: A link goes through a public shortener.
  link: '://(bit\.ly|tinyurl\.com|cutt\.ly|is\.gd|rb\.gy|t\.ly|rebrand\.ly|shorturl\.at|tiny\.cc|qrco\.de)/'
LINK_FREE_HOST:
  description: A link goes to a page that anyone can put up without a domain.
  link:
    - '\.(pages\.dev|workers\.dev|r2\.dev|web\.app|firebaseapp\.com|netlify\.app|vercel\.app|glitch\.me|weebly\.com|wixsite\.com|000webhostapp\.com|duckdns\.org|trycloudflare\.com|ngrok-free\.app|web\.core\.windows\.net)\b'
    - '://storage\.googleapis\.com/\S+\.htm'
    - '://firebasestorage\.googleapis\.com/\S+\.htm'
  start: 1
LINK_IPFS:
  description: A link goes to IPFS, where a page cannot be taken down.
  link: ['/ipfs/', '\.ipfs\.']
  start: 2.5
LINK_CHEAP_TLD:
  description: A link's host ends in a suffix that is sold cheaply and much abused.
  link: '^https?://[a-z0-9.-]+\.(top|xyz|icu|click|buzz|cfd|sbs|cyou|bond|monster|quest)([/ ]|$)'
  start: 1
LINK_REDIRECT:
  description: A link borrows a well-known site's open redirect.
  link: ['google\.com/amp/', 'bing\.com/ck/a', 'baidu\.com/link\?', '\.translate\.goog', 'doubleclick\.net/\S+adurl=']
  start: 1
LINK_HACKED_SITE:
  description: A link goes to a page among a site's program files, where intruders leave them.
  link: ['/wp-(admin|includes)/', '/wp-content/\S+\.(php|htm)', '/\.well-known/\S+\.(php|htm)']
  start: 1
LINK_CARRIES_ADDRESS:
  description: A link passes the reader's address to a page that will fill it into a sign-in form.
  link: ['^http\S+#[\w.-]+@\w', '\.(php|html?)\?(email|user|login)=[\w.-]+(@|%40)']
  start: 1.5
LINK_TO_PROGRAM:
  description: A link downloads a program or a disk image.
  link: '^http\S+\.(exe|scr|msi|vbs|hta|lnk|apk)( |$)'
LINK_TO_CHAT:
  description: A link moves the conversation to a messenger.
  link: ['://wa\.me/', '://t\.me/', '://api\.whatsapp\.com/send\?phone', '://chat\.whatsapp\.com/']
LINK_ASKS_SIGN_IN:
  description: A link's text asks to keep or restore an account.
  link: ' (keep (my |the )?(same |current )?password|(verify|validate|restore|unlock|reactivate) (my |your )?(account|mailbox|access)|release (all |pending )?(messages|emails))'
  start: 0.5
LINK_SUSPECT:
  description: A link goes where an honest business would not send its customers.
  meta: >-
    LINK_TO_IP or LINK_USERINFO or LINK_FREE_HOST or LINK_IPFS or LINK_CHEAP_TLD or LINK_REDIRECT
    or LINK_HACKED_SITE or LINK_CARRIES_ADDRESS

# An attachment's line is its MIME type, a space and its name.

ATTACH_PROGRAM:
  description: An attachment runs when opened.
  attachment: ['\.(exe|scr|pif|bat|cmd|vbs|vbe|jse|wsf|hta|lnk|msi|jar|cpl|chm)$', '^application/x-msdownload']
  start: 6
ATTACH_DISK_IMAGE:
  description: A disk image or a rare archive, which gets past scanners.
  attachment: '\.(iso|img|vhdx?|ace|arj|lzh|cab|r0\d)$'
  start: 2.5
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
ATTACH_DOUBLE_SUFFIX:
  description: An attachment's name poses as a document's.
  attachment: '[._](pdf|docx?|xlsx?|jpe?g)[ ._]*\.(exe|scr|js|vbs|lnk|s?html?|svg|zip|rar|7z|iso|img)$'
  start: 2
ATTACH_NAMED_PAYMENT:
  description: An attachment's name speaks of a payment or an order.
  attachment: ' .*(invoice|payment|remittance|swift|purchase.order|quotation)'
ATTACH_RISKY_PAYMENT:
  description: A payment or an order, in a kind of file that no accounts office sends.
  meta: >-
    (ATTACH_NAMED_PAYMENT or SUBJECT_PAYMENT or LURE_INVOICE)
    and (ATTACH_PROGRAM or ATTACH_DISK_IMAGE or ATTACH_ARCHIVE or ATTACH_MACROS or ATTACH_WEB_PAGE)
  start: 2
ATTACH_SIGNATURE:
  description: The message is signed with OpenPGP or S/MIME.
  ham: true
  attachment: '^application/(pgp|(x-)?pkcs7)-signature'
