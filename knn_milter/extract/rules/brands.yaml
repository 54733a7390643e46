# Built-in rules on the names that phishing borrows most. A brand has many domains, so any that starts with its name
# passes: a false alarm on a real password reset costs more than a miss.

FROM_NAMES_BRAND:
  description: The sender's display name is a brand, and at most a department of it.
  header:
    From: >-
      ^[^a-z<]*(the |my ?|team |banco |equipe )?(paypal|microsoft|office ?365|onedrive|sharepoint|docu ?sign|dropbox|wetransfer|netflix|spotify|amazon|apple|icloud|linkedin|facebook|instagram|whatsapp|coinbase|metamask|binance|ledger live|trust ?wallet|wells ?fargo|bank of america|american express|mastercard|mcafee|norton|geek ?squad|fedex|dhl|usps|royal mail|ups|dpd|evri|chronopost|postnl|walmart|costco|lowe'?s|home depot|walgreens|ray.?ban|louis vuitton|santander|bradesco|livelo|mercado ?pago|correios|correos|sparkasse|volksbank|postbank|rakuten|mercari|jcb|smbc|aeon|eki-net|etc-meisai)([^a-z<]+(com?|jp|inc|id|prime|express|online|bank|card|wallet|support|services?|team|security|accounts?|billing|customer|care|center|alerts?|notifications?|notice|delivery|shipping|rewards?|updates?|via [^<]+))*[^a-z<]*<[^<>]*@
FROM_NAMES_BRAND_JA:
  description: The sender's display name is a Japanese bank, card, carrier or shop.
  header:
    From: '^("|【|\[)?(アマゾン|楽天(市場|カード|銀行|証券)|メルカリ|三井住友(カード|銀行)|三菱UFJ|イオン(カード|銀行)|えきねっと|ETC利用照会|東京電力|ヤマト運輸|佐川急便|国税庁)[^<]*<[^<>]*@'
FROM_BRAND_SITE:
  description: A word of the sender's domain starts with a brand's name, or is that of a firm that writes for brands.
  ham: true
  header:
    From: &brand_sites >-
      [@.-](medallia|qualtrics|narvar|stripe|myworkday|paypal|microsoft|office|xbox|windows|azure|skype|onedrive|sharepoint|docusign|dropbox|wetransfer|netflix|spotify|amazon|apple|icloud|linkedin|facebook|meta|instagram|whatsapp|coinbase|metamask|binance|ledger|trustwallet|wellsfargo|wf\b|bankofamerica|bofa|americanexpress|aexp|mastercard|mcafee|norton|bestbuy|geeksquad|fedex|dhl|deutschepost|usps|royalmail|ups|dpd|evri|myhermes|chronopost|postnl|walmart|costco|lowes|homedepot|walgreens|ray-?ban|luxottica|(louis)?vuitton|(grupo)?santander|(info)?bradesco|(pontos)?livelo|mercado|correios|correos|[a-z-]*sparkasse|[ks]?spk|[a-z-]*volksbank|vb|vr|postbank|rakuten|mercari|jcb|smbc|vpass|mufg|aeon|eki-net|etc-meisai|tepco|kuronekoyamato|sagawa|nta\.go)[a-z0-9-]*\.((com?|ne|or|go)\.[a-z]{2}|[a-z]+)>?$
REPLY_TO_BRAND_SITE:
  description: Replies go to such a domain.
  ham: true
  header: {Reply-To: *brand_sites}
BRAND_SPOOF:
  description: The display name is a brand, but the address is not at a brand's site.
  meta: >-
    (FROM_NAMES_BRAND or FROM_NAMES_BRAND_JA) and (FROM_CHEAP_TLD or not FROM_BRAND_SITE)
    and not (FROM_VIA and REPLY_TO_BRAND_SITE)
  start: 2
FROM_BRAND_LOOKALIKE:
  description: The sender's domain misspells a brand, or joins one to a word that inspires trust.
  header:
    From:
      - '(paypa1|paypai\b|micros0ft|rnicrosoft|amaz0n|arnazon|amozon|amzaon|netfl1x|netfiix|g00gle|faceb00k|app1e)'
      - '@(paypal|microsoft|amazon|netflix|apple|docusign|fedex|usps|geek-?squad)-(support|service|secur|verif|account|billing|alert|login)'
  start: 2
LINK_BRAND_IN_HOST:
  description: A link's host starts as a brand's domain, or as a Japanese one, and goes on to another.
  link:
    - '^https?://([a-z0-9-]+\.)*(paypal|microsoft|apple|amazon|netflix|usps|fedex|dhl)\.com[.-][a-z0-9-]{4,}\.[a-z]'
    - '^https?://[a-z0-9.-]*[.-]((co|ne|or)[.-][ji]p|jp[.-]co)\.[a-z0-9-]+\.[a-z]+([/:? ]|$)'
  start: 2
