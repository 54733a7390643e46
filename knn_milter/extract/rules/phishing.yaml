# Built-in rules on phishing. Honest notices say the same things as lures do, so a lure has few points or none. It
# counts when the sender or a link does not fit. Each pattern is one language or a few: English, German and Dutch,
# the Romance languages, the Slavic ones, Japanese and Chinese.

GREETING_GENERIC:
  description: It greets a customer whose name it does not know, or greets a mail address.
  body:
    - 'dear (customer|user|valued (customer|member|client)|account (holder|owner)|e?mail (user|owner)|friend|beloved|beneficiary|sir/ma|sir or madam)'
    - '(dear|attention|attn:?) [a-z0-9._-]+@[a-z]'
    - 'sehr geehrter kunde|geachte klant|cher client|estimado cliente|prezado(\(a\))? cliente|gentile cliente|尊敬的(用户|客户)'
LURE_VERIFY:
  description: Asks the reader to verify an account or to renew payment details.
  body:
    - '(verify|validate|re-?activate|re-?confirm) your ((e-?mail )?account|identity|mailbox|wallet)'
    - '(update|confirm) your (billing|payment|card|account) (info|details|method)'
    - '(bestätigen|aktualisieren|verifizieren) sie (jetzt |bitte )?ihre? (konto|daten|identität|zahlungs)|ihre daten zu (bestätigen|aktualisieren)|(bevestig|verifieer) uw (gegevens|account|identiteit)'
    - '(confirme[rz]|vérifie[rz]|mett(re|ez) à jour) (votre|vos) (compte|identité|informations|coordonnées)|(actuali[cz]|verifi(qu|c)|confirm)(e|a|ar) (su|tu)s? (cuenta|datos|identidad)'
    - 'atualiz(e|ar) (seus dados|sua forma de pagamento|seu cadastro)|(conferma|aggiorna|verifica)(re)? (i tuoi dati|il tuo account)'
    - 'подтвердите (свою|вашу) (учетную|личность)|zweryfikuj (swoje )?konto|ověřte svůj účet'
    - '情報[をの]更新|お支払い方法[をの]更新|ご?本人(様の)?確認|利用確認|情報の確認|验证您的[帐账]户'
LURE_SUSPENSION:
  description: Says that an account is or will be shut.
  body:
    - '(account|mailbox|your e-?mail|your access|wallet|membership) (will be|has been|have been|is|was|may be) (temporarily |permanently |automatically )?(suspended|de-?activated|disabled|locked|blocked|limited|terminated|restricted|shut ?down|on hold)'
    - 'to (avoid|prevent) (account |permanent )?(suspension|de-?activation|termination|closure|being (blocked|disabled))|(have|has) (temporarily )?(restricted|suspended|locked) (access to )?your'
    - '(konto|zugang|karte) (wurde|wird|ist) (vorübergehend )?(gesperrt|eingeschränkt|deaktiviert)|(account|rekening) (is|wordt) (tijdelijk )?geblokkeerd'
    - '(compte|accès) (a été|sera|est) (temporairement )?(suspendu|bloqué|désactivé)|(cuenta|tarjeta) (ha sido|será|está|fue) (temporalmente )?(suspendida|bloqueada|desactivada)'
    - 'conta (foi|será|está|pode ser) (temporariamente )?(suspensa|bloqueada|desativada|cancelada)|evit(e|ar) (o )?(bloqueio|cancelamento|suspens)|(account|conto) (è stato|sarà) (sospeso|bloccato)'
    - '(аккаунт|запись|ящик) (будет |был[аи]? )?заблокирован|konto (zostało|zostanie) zablokowane|účet (byl|bude) (zablokován|pozastaven)'
    - '利用を?(一部|一時的?に?)?(制限|停止)|アカウント[がをはの](一時的?に?)?(制限|停止|ロック)|退会処理|無効になりました|[帐账][户号](将被|已被)(停用|冻结|关闭|删除)|暂停服务'
LURE_INTRUSION:
  description: Says that someone else has used an account.
  body:
    - '(unusual|suspicious|unauthori[sz]ed) (sign-?in |login )?(activit|access|attempt|third party)|(has|have) been compromised|something unusual about'
    - '(ungewöhnliche|verdächtige) aktivität|verdachte activiteit|activité (suspecte|inhabituelle)|actividad (inusual|sospechosa)|acesso suspeito|novo acesso [àáa] sua conta'
    - '不正な?(利用|使用|アクセス|ログイン|アクティビティ)|第三者によ|異常な?(ログイン|活動|取引)|异常登录'
LURE_PASSWORD:
  description: Says that a password is expiring.
  body:
    - 'password (for \S+ |to your \S+ (\S+ )?)?(expires|will expire|has expired|is (set|due|about) to expire|is expiring|expir(y|ation) noti)'
    - '(passwort|kennwort) läuft (heute |bald )?ab|mot de passe (expire|a expiré)|contraseña (caduca|expira|vence)|senha (expira|vai expirar)|密码(即将|已经?)(过期|到期)'
LURE_KEEP_PASSWORD:
  description: Offers to let the reader keep an old password, which no service does.
  body:
    - '(keep|retain|continue (using|with)|stay with) (my |the |your )?(same|current) password|keep my password'
    - '(aktuelles|gleiches) passwort (bei)?behalten|(garder|conserver) le même mot de passe|mantener la misma contraseña|manter a mesma senha|保[持留](当前|相同的?|原)密码'
  start: 1.5
LURE_MAILBOX:
  description: Says that a mailbox is full, or must be moved to a new system.
  body:
    - 'mail ?box (is (almost )?full|quota|storage)|exceeded (its|your) (mail )?(storage|quota)|e?mail (account is (almost )?full|quota|storage (is|limit))|upgrade your (e-?)?mail|upgrading our (e-?)?mail'
    - '(stop|no longer|unable to|not be able to|from) (send|receiv)(e|ing)? (and|or) (send|receiv)(e|ing)? (new |any )?(e-?mails|mails|messages)'
    - 'postfach ist (fast )?voll|boîte (mail |aux lettres )?est (presque )?pleine|buzón está (casi )?lleno|armazenamento da sua caixa|casella (di posta )?è (quasi )?piena|ящик (почти )?(пере|за)полнен'
    - '新版?(的)?(电子)?邮[件箱]系统|邮[件箱](系统)?(升级|备案|报备|迁移|容量|将满|已满)|升级邮箱|メールボックス[がの](いっぱい|容量)'
  start: 1
LURE_HELD_MAIL:
  description: Says that incoming mail is held until the reader acts.
  body:
    - '\b(pending|undelivered|unreceived|blocked|delayed) (incoming |new )?(messages|e-?mails|mails)|incoming (e-?mails|mails|messages) (are|were|have been|blocked|pending|failed)'
    - '(messages|e-?mails) (are stuck|failed to (deliver|load|sync))|prevented the delivery of|release (all |your )?(messages|e-?mails)'
    - 'ausstehende (e-mails|nachrichten)|messages en attente|(mensajes|correos) pendientes|mensagens (pendentes|retidas)|(未送达|待处理|被拦截)的?邮件'
  start: 1
LURE_SHARED_FILE:
  description: Says that a document, a fax or a voice message is waiting.
  body:
    - '(shared|sent you) (a|an|some) (secure |protected |confidential |important |encrypted )(document|file|message)|new voice ?(mail|message)|new fax (message|document)|protected document'
    - 'document has been shared with you|files via wetransfer|(review|view) (and sign |completed |shared )document'
LURE_PARCEL:
  description: Says that a parcel is stuck.
  body:
    - '(unable to|could not|couldn''t) deliver your (package|parcel|shipment)'
    - '(package|parcel|shipment) (is on hold|is being held|could not be delivered)|redelivery fee|unpaid customs|incomplete address|confirm your (delivery|shipping) address'
    - '(konnte|kann) nicht zugestellt werden|zollgebühr|colis (est en attente|n''a pas pu)|frais de douane|no ha podido ser entregad|intento de entrega|tentativas? de entrega|encomenda (retornou|retida|foi taxada)|(pedido|objeto) (foi|está) retido|pacco (è )?in giacenza'
    - 'お荷物[をのが](お届けでき|持ち帰|配達でき)|再配達の|配達できません'
LURE_BILL:
  description: Says that a bill, a tax paper, a fine or a summons is waiting.
  body:
    - 'tax refund|(unpaid|outstanding) toll|invoice is (overdue|past due)|payment (has )?(failed|was declined)'
    - 'steuer(rück)?erstattung|offene rechnung|remboursement d''impôt|amende impayée|comprobante fiscal|documento fiscal|multa (pendiente|de tr[aá]fico)|burofax|adeudo|citación|(presente|una) demanda|(ver|descargar) (tu |su )?factura|(saldo|factura) (sigue )?pendiente|fattura non pagata'
    - 'notas? fisca(l|is)|n[úu]mero da (nf|nota)|nota (eletr[ôo]nica|estadual)|boleto (atualizado|em anexo|em aberto)|(fatura|d[ée]bitos) em (atraso|aberto)|sua fatura|intima[çc][ãa]o|contracheque'
    - 'ご請求額|未払いの?|未納|お支払いが確認でき|电子发票|财政补贴|工资补贴|劳动补贴'
LURE_POINTS:
  description: Says that points or a reward are about to be lost.
  body:
    - 'points (will expire|are expiring|expire today)|pontos (acumulados|a serem expirados|v[ãa]o expirar)|expira[çc][ãa]o de seus pontos|resgat(e|ar) (os )?seus pontos'
    - 'ポイント[がのを](失効|有効期限|受け取)'
LURE_RENEWAL:
  description: Says that a subscription has run out, or that stored files will be lost.
  body:
    - '(subscription|membership|protection) (has )?(expired|ended)|cloud storage is (almost )?full|(photos|files)( and videos)? will be (deleted|removed|lost)|(device|computer) is (infected|at risk|unprotected)'
    - '(abo|abonnement) ist abgelaufen|abonnement a expiré|suscripción ha (caducado|expirado)|assinatura (expirou|suspensa)|abbonamento è scaduto'
LURE_QR_CODE:
  description: Asks the reader to scan a code with a phone.
  body: 'scan the (below |attached )?qr ?code'
LURE:
  description: Gives a reason to sign in, to pay or to open something.
  meta: >-
    LURE_VERIFY or LURE_SUSPENSION or LURE_INTRUSION or LURE_PASSWORD or LURE_KEEP_PASSWORD or LURE_MAILBOX
    or LURE_HELD_MAIL or LURE_SHARED_FILE or LURE_PARCEL or LURE_BILL or LURE_POINTS or LURE_QR_CODE or LURE_CALLBACK
    or LURE_RENEWAL or LINK_ASKS_SIGN_IN
DEADLINE:
  description: Sets a deadline of hours.
  body:
    - '(within|in|after) (the next )?(12|24|48|72) ?(hours|hrs)|you have (24|48|72) hours|failure to (comply|verify|do so|update)'
    - 'innerhalb von (24|48) stunden|(sous|dans les) (24|48) ?h|(próximas|em até|plazo de) (24|48) horas|(12|24|48) ?(時間以内|小时内)'
PRESSURE:
  description: Four or more ways of hurrying or frightening the reader.
  meta: >-
    4 of (GREETING_GENERIC, DEADLINE, SUBJECT_URGENT or PRIORITY_HIGH, LURE_VERIFY or LINK_ASKS_SIGN_IN, LURE_SUSPENSION,
    LURE_PASSWORD, LURE_MAILBOX, LURE_HELD_MAIL, SUBJECT_HAS_ADDRESS)
  start: 1
PHISHING:
  description: A lure, from a false sender or with a suspect link.
  meta: >-
    (LURE or FRAUD_PRIZE) and (BRAND_SPOOF or FROM_BRAND_LOOKALIKE or LINK_SUSPECT and not (DISCUSSES or QUOTES_EARLIER))
  start: 3
LURE_FROM_NOWHERE:
  description: A lure, from a throwaway address or with a link to a throwaway site.
  meta: >-
    LURE and not PHISHING and (FROM_CHEAP_TLD or FROM_GENERATED or FROM_ADDRESS_IN_NAME or FROM_NAMES_RECIPIENT
    or LINK_CHEAP_TLD or LINK_FREE_HOST or LINK_SHORTENER or LINK_REDIRECT or TEXT_LOOKALIKES)
  start: 1.5
BRAND_LINKS_AWAY:
  description: A warning about an account in a brand's name, with a link to a throwaway site.
  meta: >-
    (FROM_NAMES_BRAND or FROM_NAMES_BRAND_JA) and LINK_CHEAP_TLD and (LURE_VERIFY or LURE_SUSPENSION or LURE_INTRUSION)
  start: 2.5
FALSE_THROUGHOUT:
  description: Whatever it says, two of the sender's name, the sender's address and a link do not fit.
  meta: >-
    not PHISHING and 2 of (BRAND_SPOOF or FROM_BRAND_LOOKALIKE, FROM_GENERATED or FROM_CHEAP_TLD, LINK_SUSPECT)
  start: 2
MAILBOX_PHISHING:
  description: A notice about the reader's own mailbox, from another site that poses as the reader's mail service.
  meta: >-
    (LURE_MAILBOX or LURE_HELD_MAIL or LURE_PASSWORD or LURE_KEEP_PASSWORD or LURE_SUSPENSION)
    and (FROM_NAMES_HELPDESK or FROM_NAMES_RECIPIENT) and (FROM_VIA or not FROM_RECIPIENT_SITE)
  start: 2

# Lures with no link: they ask for a payment, a call or an opened file.

LURE_INVOICE:
  description: Asks the reader to open a payment or an order.
  body:
    - 'attached (the |our |is the |herewith )?(new )?(remittance|swift|payment (advice|slip|copy)|purchase order|po\b|pro-?forma|outstanding invoice)|proof of payment|swift copy'
    - 'zahlungsbeleg|bestellung im anhang|bon de commande ci-joint|comprobante de (pago|transferencia)|orden de compra adjunta|comprovante de (pagamento|transfer)'
LURE_BANK_CHANGE:
  description: Asks for payments or wages to go to another account.
  body:
    - 'bank(ing)? (details|information|account) ha(ve|s) (been )?changed|(our|my) new bank(ing)? (account|details)|(change|update|switch) my (direct deposit|bank|payroll|paycheck)'
    - 'neue bankverbindung|bankverbindung (hat sich )?geändert|nouveau rib\b|nouvelles coordonnées bancaires|nueva cuenta bancaria|nova conta bancária|nuovo iban|振込先[のを]変更'
  start: 0.5
LURE_FAVOUR:
  description: Asks for a quiet favour, or whether the reader is there to do one, as a false colleague does.
  body:
    - 'need a (quick |small )?favou?r|do me a (quick|small) favou?r|(handle|complete|run|have) an? (quick |urgent |important )?(task|errand)|\bi need you to '
    - 'gift ?cards (for|as|and|today|right|worth|of)\b|(purchase|buy|get|need) (some |\d+ )?gift ?cards|(send|give|text|drop|confirm|share) (me )?your (personal )?(whatsapp|cell|mobile)'
    - 'are you (available|at your desk|in the office|around|free right now)|(have|got) a (quick )?(moment|minute)\?|(in|into) a meeting (right now|now|and|at the moment)|can(''t|not) (talk|take (any )?calls)|keep (this|it) (strictly )?(confidential|between us|quiet|to yourself)'
    - 'sind sie (gerade )?(verfügbar|im büro|am platz)|bist du (gerade )?(verfügbar|im büro)|(êtes-vous|es-tu) disponible|cartes? cadeaux?|estás? disponible\?|tarjetas de regalo|está disponível\?|sei disponibile|ben je beschikbaar'
LURE_TRANSFER:
  description: Asks the reader to send money now.
  body:
    - '(urgent|immediate|same.day|confidential) (wire|bank |international |transfer|payment|transaction)|(make|process|arrange|handle|initiate|send|execute|set up|sort out) (a|an|this) (wire|transfer|payment (for|today|to|of))|(wire|transfer|send|pay) (\$|€|£|usd |eur )\d{1,3},?\d{3}'
    - '(please|kindly|need you to|can you|could you) (urgently )?(wire|transfer|remit|pay (this|the attached|an? ))|(wire|transfer|payment|paid) (today|urgently|right away|asap|before (noon|the end|close))'
    - 'dringende (überweisung|zahlung)|(heute|sofort) (noch )?überweisen|virement (urgent|international)|effectuer un virement|transferencia urgente|transferência urgente|bonifico urgente|dringende betaling|срочно (оплатить|перевести)|至急(送金|振込)'
LURE_HASTE:
  description: Asks for haste or silence.
  body:
    - 'urgent|\basap\b|as soon as (possible|you can)|right away|discreet|discretion|(this|it) is confidential|confidential (matter|acquisition|deal|request)'
    - 'dringend|vertraulich behandeln|au plus vite|lo antes posible|срочно|至急|紧急'
MONEY_OR_HELP:
  description: Speaks of money, or asks for help.
  body:
    - 'payment|invoice|\bwire\b|transfer|bank (account|details)|payroll|gift ?card|voucher|need your (help|assistance)|let me know (if|when|once) you(''re| are| get| have| can)'
    - 'überweis|zahlung|rechnung|virement|paiement|factur[ae]|pagamento|\bpago\b|bonifico|betaling|оплат|送金|振込|转账|付款'
LURE_CALLBACK:
  description: Gives a number to call about a charge that the reader never made.
  body:
    - '(did not|didn''t) (authori[sz]e|make) this (transaction|charge|purchase|payment|order)|been auto-?(renewed|debited)'
    - 'to cancel (this|the|your) (order|subscription|renewal|charge|purchase|plan)( \w+){0,4},? (please |kindly )?call '
CALLBACK_FRAUD:
  description: A charge in a brand's name or with a number to call, from a free mailbox.
  meta: FROM_FREEMAIL and (LURE_CALLBACK or BRAND_SPOOF) and not IN_THREAD
  start: 2
LURE_MACROS:
  description: Asks the reader to let a document run code.
  body: 'enable (editing|macros)'
  start: 1
