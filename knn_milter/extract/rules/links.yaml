# Built-in rules on links. A link's line is its target, a space and its text.

LINK_TEXT_MISMATCH:
  description: A link's text names one site and its target another.
  fact: LINK_MISMATCH
LINK_TO_IP:
  description: A link goes to a bare IP address.
  link: '^https?://\d+\.\d+\.\d+\.\d+([/:? ]|$)'
LINK_TO_INTRANET:
  description: A link goes to a private IP address, as those of a site's own machines do.
  ham: true
  link: '^https?://(10\.\d+|127\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+([/:? ]|$)'
LINK_TO_BARE_HOST:
  description: Mail from another site links to a machine on the Internet that has no domain of its own.
  meta: (LINK_TO_IP and not LINK_TO_INTRANET or LINK_RENTED_HOST) and (FROM_VIA or not FROM_RECIPIENT_SITE)
  start: 2
LINK_PROGRAM_FILES:
  description: A link goes to a page among a site's program files.
  link:
    - '/wp-includes/\S*(\.php|\.html?|/)([?# ]|$)|/wp-admin/(css|js|images|includes|maint)/\S*(\.php|\.html?|/)([?# ]|$)'
    - '/wp-content/\S+\.(php|htm)|/\.well-known/\S+\.(php|htm)'
LINK_MAILER_PLUGIN:
  description: A link goes through a site's own plug-in for newsletters or invoices, which lives among those files.
  ham: true
  link: '/wp-content/(plugins|uploads)/[\w-]*(civicrm|newsletter|mail|subscri|woocommerce|invoice)'
LINK_RENTED_HOST:
  description: A link's host is a rented machine's default name, or one from a free dynamic DNS service.
  link:
    - '^https?://[a-z0-9.-]+\.(cloudapp\.azure\.com|compute(-1)?\.amazonaws\.com|(host|ip)\.secureserver\.net|linodeusercontent\.com|bc\.googleusercontent\.com)([/:? ]|$)'
    - '^https?://[a-z0-9.-]+\.(duckdns\.org|ddns\.net|hopto\.org|zapto\.org|sytes\.net|camdvr\.org|serve(ftp|http|blog|game|beer|humour|pics|sarcasm)\.[a-z]+|is-an?-[a-z]+\.[a-z]+|isa-geek\.[a-z]+|trycloudflare\.com|ngrok-free\.app)([/:? ]|$)'
LINK_USERINFO:
  description: A link has a user name before its host, as a mistyped mail address does too.
  link: '^https?://[^/ ?#@]+@'
  start: 0.5
LINK_FALSE_HOST:
  description: A link hides its host behind a user name that looks like another host.
  link: '^https?://[^/ ?#@]*\.(com|net|org|gov|co\.[a-z]{2})\b[^/ ?#@]*@'
  start: 1.5
LINK_PUNYCODE:
  description: A link's host is an international name, which may imitate another.
  link: '^https?://([a-z0-9-]+\.)*xn--'
LINK_SHORTENER:
  description: A link goes through a public shortener.
  link: '://(bit\.ly|bit\.do|tinyurl\.com|cutt\.ly|is\.gd|v\.gd|rb\.gy|t\.ly|rebrand\.ly|shorturl\.at|tiny\.cc|qrco\.de|clck\.ru|s\.id|u\.to|urlz\.fr)/'
  start: 0.5
LINK_SHORT_PADDED:
  description: A short link has a long number after it, which only makes each copy differ.
  link: '://(bit\.ly|bit\.do|tinyurl\.com|cutt\.ly|is\.gd|v\.gd|rb\.gy|t\.ly)/\w+\?([a-z0-9]{12,}|\d{6,})([/ ]|$)'
  start: 2
LINK_FREE_HOST:
  description: A link goes to a page that anyone can put up without a domain.
  link:
    - '\.(pages\.dev|workers\.dev|r2\.dev|web\.app|firebaseapp\.com|netlify\.app|vercel\.app|glitch\.me|weebly(site)?\.com|wixsite\.com|000webhostapp\.com|a\.run\.app|appspot\.com|web\.core\.windows\.net|myqcloud\.com)\b'
    - '://sites\.google\.com/view/'
  start: 0.5
LINK_STORED_PAGE:
  description: A link opens a web page that lies in a cloud store for files.
  link:
    - '://(firebase)?storage\.(googleapis|cloud\.google)\.com/\S+\.htm'
    - '\.(r2\.dev|backblazeb2\.com|appdomain\.cloud|linodeobjects\.com)/\S*\.htm'
  start: 2
LINK_IPFS:
  description: A link goes to IPFS, where a page cannot be taken down.
  link: ['/ipfs/(qm|baf)', '\.ipfs\.[a-z0-9-]+\.[a-z]']
  start: 3
LINK_CHEAP_TLD:
  description: A link's host ends in a suffix that is sold cheaply and much abused.
  link: '^https?://[a-z0-9.-]+\.(top|xyz|icu|click|buzz|cfd|sbs|cyou|bond|monster|quest|cam|tk|ml|ga|cf|gq|su|pw)([/? ]|$)'
  start: 1
LINK_REDIRECT:
  description: A link borrows a well-known site's open redirect.
  link: ['google\.com/amp/', 'bing\.com/ck/a', 'baidu\.com/link\?', '\.translate\.goog', 'doubleclick\.net/\S+adurl=']
  start: 1
LINK_HACKED_SITE:
  description: A link goes to a page where intruders leave theirs.
  meta: LINK_PROGRAM_FILES and not LINK_MAILER_PLUGIN
  start: 2
LINK_CARRIES_ADDRESS:
  description: A link passes the reader's address after a `#`, for a page that will fill it into a sign-in form.
  link: '^http\S+#[\w.-]+@\w'
  start: 2
LINK_TO_PROGRAM:
  description: A link downloads a program or a disk image.
  link: '^http\S+\.(exe|scr|msi|vbs|hta|lnk|apk)( |$)'
LINK_TO_CHAT:
  description: A link moves the conversation to a messenger.
  link: ['://wa\.me/', '://t\.me/', '://api\.whatsapp\.com/send\?phone', '://chat\.whatsapp\.com/']
LINK_ASKS_SIGN_IN:
  description: A link's text asks to keep or restore an account.
  link: ' (keep (my |the )?(same |current )?password|(verify|validate|restore|unlock|reactivate) (my |your )?(account|mailbox|access)|release (all |pending )?(messages|emails))'
LINK_SUSPECT:
  description: A link goes where an honest business would not send its customers.
  meta: >-
    LINK_TO_BARE_HOST or LINK_FALSE_HOST or LINK_IPFS or LINK_STORED_PAGE or LINK_HACKED_SITE or LINK_CARRIES_ADDRESS
    or LINK_BRAND_IN_HOST or LINK_SHORT_PADDED
