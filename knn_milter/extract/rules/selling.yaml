# Built-in rules on what spam sells. Honest shops sell some of it too, so it takes a shady way of selling as well.

SELLS_PILLS:
  description: Sells medicine or a miracle cure.
  body:
    - 'viagra|\bcialis\b|levitra|kamagra|erectile dysfunction|no prescription (needed|required)|without a? ?prescription|(melts?|burns?) belly fat|male enhancement|(cbd|keto|acv) gummies|penis enlarge'
    - 'potenzmittel|виагра|cytotec|سايتوتك|حبوب (ال)?[اإ]جهاض'
  start: 1
SELLS_DRUGS:
  description: Sells narcotics, stolen cards or false papers.
  header:
    Subject: '\b(buy|order|purchase) .*(psilocybin|mushrooms? .*online|shrooms|\bmdma|\blsd\b|\bdmt\b|cocaine|ecstasy|xanax|adderall|oxycodone|tramadol|ambien\b|\bk2 (sheet|spray|spice)|fake .*passport)'
  body:
    - '(buy|order|purchase) (\w+ )?(psilocybin|magic mushroom|mushroom chocolate|shrooms|mdma|lsd\b|dmt\b|ketamine|cocaine|ecstasy|xanax|adderall|oxycodone|percocet|tramadol|ambien\b)'
    - '(psilocybin|psychedelic|shroom|dmt|lsd|mdma) (gummies|chocolate|vape|carts?|tabs|pills|for sale)|k2 (spray|sheets|spice)|psilocybe cubensis|magic mushrooms? (online|for sale|strain)'
    - 'buy (fake|real|registered|genuine) (\w+ ){0,2}(passports?|driver''?s licen[sc]e)|buy counterfeit|clone (credit )?cards|dumps with pin|undetectable (counterfeit|banknotes)|buy verified \w+ accounts?'
  start: 2
SELLS_SEX:
  description: Advertises sex or dating.
  body:
    - 'singles in your area|(hot|horny|lonely) (singles|girls|wives|housewives|milfs?)|adult.dating|my (nude|naked|private) (photos|pics)|free porn|sex (game|dating|tonight)|(russian|ukrainian) (brides?|women|ladies)|call girls|escort service'
    - 'sextreffen|sexkontakte|rencontres? coquines?|знакомства для секса|порно|啪啪|约炮|做爱|自慰|裸聊|无码|セフレ'
  start: 2
SELLS_GAMBLING:
  description: Advertises gambling.
  body:
    - 'online casino|free spins|no deposit bonus|casino bonus|slot gacor|situs (slot|judi)|freispiele|tours gratuits|giros gratis|казино|фриспин|игровые автоматы|娱乐城|博彩|百家乐|注册送彩金|オンラインカジノ'
  start: 1
SELLS_FAKES:
  description: Sells copies of luxury goods, software or films.
  header:
    Subject: '[89]\d% (off |on )+(ray.?ban|oakley|louis vuitton)|(ray.?ban|oakley|louis vuitton|lv bags).*[89]\d% off'
  body:
    - 'replica (watch|rolex|handbag|bags)|rolex replica|oem software'
    - '(crack|serial|warez)\W+keygen|keygen (download|free)|warez version|crack (download|free|full|serial)|(download|full movie) (torrent|in hindi)|torrent download|hindi dubbed|高仿'
  start: 2
SELLS_INVOICES:
  description: Sells false tax invoices or customs papers.
  body:
    - '代开.{0,12}[发發]?票|[发發]票代开|开[发發税稅]票 ?[1l][\dO]{10}|验证?后付款|[税点]点优惠|点数优惠|买单报关|票真价实'
  header:
    Subject: '代开.{0,6}票|票代开|[发發税稅]票 ?[1l]\d{10}'
  start: 2
SELLS_LEADS:
  description: A cold offer of search ranking, web work, address lists or bulk mailing.
  body:
    - 'seo services|(first|1st) page (of|on) google|(going through|checking) your website|(paid|publish a) guest post|send you (a quote|a proposal|our price list)|(app|website) (design|development) (services|company)'
    - '(attendees?|exhibitors?) (contact |e?mail )(list|database)|verified e?mail list|\bcounts,? (and|&) (pricing|cost)|you be interested in acquiring|accura(te|cy) (e?mail|guarantee)|opt-in (contacts|e?mail list)|your target (criteria|geography)'
    - 'e-?mail рассылк|емайл рассылк|базы? (данных )?(e-?mail|клиентов)|邮箱数据|邮件群发|外贸客户|开发客户|客户开发|海关数据'
  start: 1.5
SELLS_FACTORY:
  description: A cold offer from a factory or a forwarder.
  body:
    - 'we are (a|an|one of the) (\w+ )?(professional|leading|top|experienced) (\w+ ){0,3}(manufacturer|supplier|factory)|our main products|factory (direct )?price|free samples? (can|for|are)|glad to contact you|(manufacturer|supplier|factory)s? (in|from) china'
    - '双清包税|一手庄家|本厂[有专]|我司(专业|主要)'
  start: 1.5
FALSE_INQUIRY:
  description: A buyer who wants "your products", and does not know what they are.
  body:
    - '(interested in|interest in|inquiry (about|regarding)|in need of) (purchasing |buying |importing |having )?(some of )?your (\w+ ){0,2}products?\b|know about your company from|(send|give) (us|me) your (best|latest|updated|current) (price|quot|catalog)|send (us |me )?your (products? )?(catalog|list)|fob price|place a trial order'
  start: 1
CONTACT_BY_CHAT:
  description: Gives a messenger's name or number as the way to order.
  body:
    - '(whats?app|watsapp|telegram|wickr|snapchat)( me| us| id)?(/ ?\w+)? ?[:.]* ?(\+ ?\d|@\w)'
    - '[微薇威][信芯]?同号|[vw]x ?同号|加我?(微信|qq)|(qq|微信|vx) ?(咨询|是) ?[:：；] ?[a-z0-9]{5}'
DENIES_SPAM:
  description: Says that it is not spam, or asks for a reply to stop it.
  body:
    - 'this is not (a )?spam|is not unsolicited|(reply|respond) (back )?(with )?"?(remove|leave out|opt.out|not interested)\b|"remove" in the subject|to be removed from (our|future)|打扰(了|之处)|如有打扰'
  start: 1
SELLS:
  description: It sells one of the things that spam sells.
  meta: >-
    SELLS_PILLS or SELLS_DRUGS or SELLS_SEX or SELLS_GAMBLING or SELLS_FAKES or SELLS_INVOICES or SELLS_LEADS
    or SELLS_FACTORY or FALSE_INQUIRY or FRAUD_EASY_MONEY
SHADY_SELLER:
  description: It sells such a thing under a false name, or from an address or a site that is soon gone.
  meta: >-
    SELLS and (REPLY_DIVERTED and not FROM_RECIPIENT_SITE or REPLY_TO_SECOND_MAILBOX or COLD_BLIND_COPY or FROM_CHEAP_TLD or FROM_GENERATED
    or BRAND_SPOOF or LINK_SUSPECT or LINK_CHEAP_TLD or DISGUISED)
  start: 1.5
BLACK_MARKET:
  description: It sells drugs, sex or forgeries from a free mailbox, or through a messenger.
  meta: >-
    (SELLS_DRUGS or SELLS_SEX or SELLS_FAKES or SELLS_INVOICES or SELLS_PILLS) and not TRUE_REPLY
    and (FROM_FREEMAIL and (LINK_TO_CHAT or not SUBJECT_REPLY) or CONTACT_BY_CHAT and not SELLS_PILLS)
  start: 3
