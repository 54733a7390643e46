# Built-in rules on advance-fee fraud and extortion. News and friends may show one of these marks, but hardly three.

FRAUD_GREETING:
  description: Greets a stranger as a loved one or a beneficiary.
  body:
    - '(hello|hi|attn|attention|greetings)[,:;]? (my )?(dear(est)?( friend)? ?[,.!]|dear friend|beloved|(fund )?beneficiary)|hello (my )?dear (i|how|hope|my|greetings)\b|dear(est)? (beloved|in christ|(fund |lucky )?beneficiary|lucky winner|one,)|my dear (friend,|beloved)|beloved one,'
    - 'compl[ie]ments? of the (day|season)|with (all )?due respect(ed)?[,.] (i am|my name|i have)|calvary greetings|greetings to you\b|mein lieber freund'
  start: 1
FRAUD_OPENING:
  description: Opens as a letter to anyone does.
  body: '^(-- )?(dear friend\b|dearest|good day|greetings[,.! ]+(i|my|how)\b|attn\b|attention[:,.]|(hello|hi) (my )?friend|(dear )?sir ?/ ?ma|lieber freund|querido amigo|cher ami)'
FRAUD_STRANGER:
  description: A stranger introduces themselves with a title, or explains how they found the reader.
  body:
    - '(i am|i''m|my names? (is|are)),? (mrs?|miss|ms|madam|barrister|barr|sgt|(staff )?sergeant|corporal|capt|engr)\b|i am by name|my name is dr\b|i am (the|a) (personal (attorney|accountant)|(bank |branch )?manager (of|with|at) \w+ bank|(professional )?bank auditor|banker|broker linked|diplomat|solicitor|only (daughter|son|child))'
    - '(message|mail|letter|this|note) (may|might|will|would) (\w+ )?come (to you )?as a (\w+ )?surprise|(got|found|came across) your (e-?mail )?(contact|address|profile|info|information) (from|through|while|during|in my|on the|prior)|(we have not|haven''t) met (you )?before'
    - 'i am (contacting|writing( to)?) you (for (business|your)|so that you can help|in good faith|with tears)|(permit me to|may i humbly) (inform|introduce)|(honest|trustworthy|reliable|reputable|god.fearing) (and \w+ )?(person|foreigner|individual)\b|i (have )?(decided|chose) to contact you|i(''m| am) (soliciting|seeking) (for )?your (kind )?(consent|assistance|help because)|intrud(e|ing) (into|on) your privacy'
    - 'ich bin (herr|frau) |mein name ist (herr|frau) |ich habe ihren kontakt|je suis (madame|monsieur|mme) |soy (el sr|la sra)\b'
  start: 1
FRAUD_FORTUNE:
  description: Names a fortune as such letters do.
  body:
    - 'million,? (united states?|usa?|u\.s\.?|american|great british) (dollar|pound)|million ?usd\b|million,? \w+ hundred (and [\w -]+ )?thousand|hundred (and \w+ )?thousand (united|usa? |u\.s|great)'
    - '(sum of|funds? (of|worth)|amount of|valued( at)?|deposit of|deposited) [(\[]?(us ?\$?|usd|\$|€|£|eur|gbp) ?\$?\d{1,3}([.,] ?\d{3}){2}|(sum of|deposited|valued|fund worth) \(?(us ?\$?|usd|\$|€|£)? ?[\d.,]+ ?(mill?i?on|m\b)|the (total )?sum of \(?(us|\$)|,000,000\.00|00,000\.00 ?(usd|us|million)'
    - '(summe|spende) (von|in höhe von) (\$|€)? ?[\d.,]+ ?(mil|\.000)|la somme de \d[\d .]{8}|millones de dólares (estadounidenses|americanos)'
  start: 0.5
FRAUD_ESTATE:
  description: Tells of a dead client or a dying widow.
  body:
    - 'next.of.kin|my late client|(inherited|funds?|money) (\w+ ){0,2}(my|our) late|late (husband|father|parents) (\S+ ){0,4}(left|deposited|kept)|(deceased|our late) (client|customer)|inheritance (fund|payment|claim|left)|(unclaimed|abandoned) (fund|sum|inheritance|consignment)|dormant account|same (last name|surname) (as|with)|my husband deposited'
    - 'few (months|weeks) to live|(aging|ageing|childless|dying) widow|i am a widow|(for|to) (the )?(good )?works? of god|less.privileged? (ones|and|people)|motherless bab|o?esophageal cancer|for charity work|do charity'
    - 'verstorbenen (klienten|mandanten|kunden|ehemann)|nächster? angehörige|wenige (wochen|monate) zu leben|mon défunt (mari|client)|mi difunto (esposo|cliente)|meu falecido (marido|cliente)'
  start: 0.5
FRAUD_PAYOUT:
  description: Says that a fund, a gift, a card or a box is ready for the reader.
  body:
    - 'compensation (fund|payment|award)|atm (visa|master) ?card|(via|through|an) atm card (payment|system|worth|valued|of)|your atm card (worth|valued|of|and)|(consignment|trunk) box|diplomatic (agent|courier)|your (overdue |long.awaited |outstanding |total |approved )(fund|inheritance|compensation)|scam(med)? victims'
    - 'donated to you|you have a donation|your donation funds?|donate (\S+ ){1,5}to you\b|(release|receive|claim|concerning|regarding) (of )?your fund\b|your funds claim|fund beneficiary|(as|among) (one of )?(the|my) beneficiar(y to|ies)|you as (the|my) beneficiar|compensate you with \S*\d[\d.,]* ?(mil|,000)|foreign remittance|paying bank'
    - '(lottery|sweepstakes?) ?/?(award|winning|promo|international|draw)|your e-?mail (address )?(has |was )?(won|(randomly )?selected)|(powerball|mega millions?) (jackpot |lottery )?winner|claims? agent|lump sum pay ?out'
    - 'sie haben eine spende|bezüglich ihrer spende|an sie (zu )?(spenden|gespendet)|spende für sie|vous venez de gagner \d'
  start: 0.5
FRAUD_PROPOSAL:
  description: Offers a stranger a secret or a lucrative deal.
  body:
    - '(business|investment|lucrative|profitable|confidential) (proposal|proposition)\b|business (offer|deal|transaction|opportunity) (for (you|us)|that|which|of|worth)|proposal (for|to share with) you|(profitable|lucrative|very urgent) (business|transaction|deal)|confidential business|deal in my bank|business (partnership|relationship) with you'
    - 'our mutual benefit|benefit (to )?both of us|100% risk.free|risk.free (transaction|business|deal)|foreign(er)? (partner|account|beneficiary)|utmost (confidentiality|secrecy)|% (of the (total )?(fund|sum|money)|for you\b)|(invest(ment|ing)?|ventures?|funds?) in your country|relocate (his|her|their) (assets|funds)|(this|the) funds? for investment|private business with'
    - 'geschäftsvorschlag|geschäftsangebot für sie|proposition d''affaires|propuesta de negocios?|proposta de negócio|деловое предложение'
  start: 0.5
FRAUD_ASKS_REPLY:
  description: Withholds the details until the reader answers.
  body:
    - '(get back( to me)?|reply( me| back| to me)?|respond( back)?|write (me|back)),? (soon |urgently |now )?for (more|further|full) (detail|info)|your urgent (reply|response|assistance)|(waiting for|await|expecting) your (urgent|immediate|swift) (reply|response)|kindly get back to me|get back to me (immediately|urgently|via|through)'
    - '(details|information) (\w+ be \w+ )?(to you )?(upon|on|once|as soon as|when|after) (i (hear|receive)|your (reply|response|ack)|you confirm|receipt of your)|(indicate|signify) your (interest|willingness)|my private (e-?)?mail'
    - 'you (get|got|received?) (my|the) (previous|last|first|earlier) (e-?mail|mail|message|letter)|(is )?(this|your) e-?mail (address )?(is )?(still )?(active|valid)\?|something (very )?important (i would like|to (discuss|tell|share))'
    - 'e-mail-adresse (noch )?aktiv|für weitere (details|informationen) (antworten|kontaktieren sie mich)|meine (erste|vorherige|letzte) (e-mail|nachricht) erhalten'
  start: 1
FRAUD_ASKS_DETAILS:
  description: Asks for the reader's personal details by mail.
  body:
    - 'your full names?\b|copy of your (international )?(passport|id\b|identi)|marital status|your (home|residential) address|your (direct|private) (tele)?phone|nearest airport|your (age|sex|gender|nationality)(,| and) (your )?occupation|occupation ?:.{0,40}(country|phone|age|sex) ?(number)?:|loan amount (needed|required)|amount (needed|required) ?:|your (name|country) ?\.{4}'
  start: 0.5
FRAUD_OFFICIAL:
  description: Speaks for a world body, a central bank or a money transfer firm.
  body:
    - 'international monetary fund|united nations? (compensation|organi[sz]ation|payment|office)|central bank of (nigeria|benin|ghana)|bank (of|for) africa|federal ministry of finance|western union|money ?gram|ecowas'
FRAUD_MILLIONS:
  description: Speaks of millions, as the news does too.
  body: '(\$|€|£|usd) ?[\d.,]+ ?mill?ion|\d ?million (dollars|euros?|pounds)|huge (amount|sum) of money|millionen (euro|dollar|us)'
FRAUD_GRIEF:
  description: Tells of a death, an illness or a war.
  body:
    - 'my late (husband|wife|father|parents)|my husband (died|passed)|death of my|lost their lives|my doctor (says|told)|(presently|currently) (hospitali[sz]ed|admitted|in (the )?hospital)|refugee camp|war zone|orphan|(throat|breast|lung) cancer|lost my (parents|wife|husband)|leide (derzeit )?an \w*(krebs|tumor)'
FRAUD_NOTICE:
  description: Notifies the reader in the manner of an office, and tells them whom to contact.
  body:
    - 'this is to (officially )?(inform|notify|bring to) you|bring to your notice|you are (hereby )?advi[sc]ed? to (contact|send|keep|stop)|we (are )?hereby (officially )?(notify|inform)|(delighted|pleased) to inform you (that you|the result)|from the desk of (mr|dr|barr)|attn ?: ?(sir|dear)'
FRAUD_ABROAD:
  description: Wants money moved to the reader's account or country, wherever that is.
  body:
    - '(funds?|money|sum|\)) (\w+ ){0,4}(into|to) your (own |personal |nominated )?(bank )?account|(citizen|national) of your country|relocate to your country|release the funds? to you|move (out of|some money|the funds?)|your (kind )?assistance to (move|transfer|receive)'
FRAUD_PIOUS:
  description: Calls on God, or on the reader's honesty.
  body:
    - 'god bless you|remain blessed|by the grace of (god|allah)|almighty (god|allah)|in the name of (the lord|our lord|god|allah)|in good faith|(can|could) i trust you|if i can trust you|your (honesty|sincerity)|gott segne|dieu vous bénisse|dios (te|le) bendiga'
SUBJECT_FORTUNE:
  description: The subject speaks of a fund, a gift or a deal, or begs for an answer.
  header:
    Subject: '(beneficiary|compensation|inheritance|your funds?\b|atm card|(business|investment) (proposal|offer|partner)|^(re: ?)?(proposal|loan|donation|spende|investment|attention|attn)\b|urgent (reply|response)|reply me|get back)'
NAMES_FREE_MAILBOX:
  description: Tells the reader to write to a free mailbox.
  body: '(contact|via (this |my )?e-?mail|private e-?mail|reply to|write to)( me| him| her)?( at| on)?[ :;(]+[a-z0-9._-]+@(gmail|yahoo|outlook|hotmail|aol|yandex)\.'
FRAUD_LOAN:
  description: Offers a loan or an investor's money to a stranger.
  body:
    - 'do you need (a |an )?(\w+ )?(loan|funding)|(we|i) (offer|provide|give out|grant|are offering) (\w+ )?loans?\b|loan lender|project (financing|funding)|(viable|lucrative) projects?|have (an )?investors? (who|that|looking)|debt financ|\bsblc\b|% roi\b|loans? at [123] ?%'
    - 'benötigen sie (einen|ein) (kredit|darlehen)|wir bieten (darlehen|kredite)|offre de prêt entre|prêt entre particuliers|necesitas? un préstamo|limpe seu (nome|cpf)'
  start: 0.5
FRAUD_PRIZE:
  description: Says that the reader has won.
  body:
    - 'you (have|just) won\b|you''ve won\b|you have been (selected|chosen|picked)|claim your (prize|reward|winning)|lucky winner|you as (the|a) winner|you have officially won'
    - 'sie haben gewonnen|sie wurden ausgewählt|vous avez (gagné|été sélectionné)|has sido seleccionad|você foi selecionad|sei stato selezionato|вы выиграли'
FRAUD_EASY_MONEY:
  description: Promises money for nothing, or a wonder.
  body:
    - 'guaranteed (returns?|profits?|income)|double your (money|bitcoin)|(week|day) from home|% (daily|weekly) (profit|return)|(hours?|hour\(s\)) of your time daily|looking for employees working remotely'
    - 'passives einkommen|pro (tag|monat) von zu hause|revenus? passifs?|пассивный доход|заработок в интернете|在宅(勤務に適した)?アルバイト|兼职刷单|日赚'
    - 'spell ?caster|love spells?\b|(get|bring) (your|my) ex back|recover(ed)? (my|your) (lost|stolen) (funds|crypto|bitcoin)'
  start: 1.5
FRAUD_CHANNEL:
  description: It went to hidden recipients from a free mailbox, or asks for the answer at another one.
  meta: >-
    REPLY_DIVERTED or REPLY_TO_SECOND_MAILBOX or COLD_BLIND_COPY or FROM_VIA and REPLY_TO_FREEMAIL
    or NAMES_FREE_MAILBOX or FROM_HONORIFIC
FRAUD_STORY:
  description: It holds out a fortune, an estate, a payout, a deal or a loan.
  meta: FRAUD_FORTUNE or FRAUD_ESTATE or FRAUD_PAYOUT or FRAUD_PROPOSAL or FRAUD_LOAN
FRAUD_THREE_MARKS:
  description: Three or more marks of advance-fee fraud.
  meta: >-
    3 of (FRAUD_FORTUNE or FRAUD_MILLIONS, FRAUD_ESTATE or FRAUD_GRIEF, FRAUD_PAYOUT, FRAUD_PROPOSAL, FRAUD_LOAN,
    FRAUD_GREETING or FRAUD_OPENING, FRAUD_STRANGER, FRAUD_ASKS_REPLY, FRAUD_ASKS_DETAILS, FRAUD_PIOUS, FRAUD_CHANNEL,
    FRAUD_PRIZE, FRAUD_OFFICIAL or FROM_NAMES_OFFICIAL, SUBJECT_GREETING or SUBJECT_FORTUNE or SUBJECT_SHOUTS,
    FRAUD_NOTICE, FRAUD_ABROAD)
FRAUD_FOUR_MARKS:
  description: Four or more marks of advance-fee fraud.
  meta: >-
    4 of (FRAUD_FORTUNE or FRAUD_MILLIONS, FRAUD_ESTATE or FRAUD_GRIEF, FRAUD_PAYOUT, FRAUD_PROPOSAL, FRAUD_LOAN,
    FRAUD_GREETING or FRAUD_OPENING, FRAUD_STRANGER, FRAUD_ASKS_REPLY, FRAUD_ASKS_DETAILS, FRAUD_PIOUS, FRAUD_CHANNEL,
    FRAUD_PRIZE, FRAUD_OFFICIAL or FROM_NAMES_OFFICIAL, SUBJECT_GREETING or SUBJECT_FORTUNE or SUBJECT_SHOUTS,
    FRAUD_NOTICE, FRAUD_ABROAD)
ADVANCE_FEE:
  description: >-
    The story of advance-fee fraud, its way of approaching the reader, and more marks. The less telling the approach,
    the more it takes.
  meta: >-
    not DISCUSSES and (
    FRAUD_THREE_MARKS and FRAUD_STORY and (FRAUD_GREETING or FRAUD_STRANGER or FRAUD_ASKS_REPLY or FRAUD_CHANNEL)
    or FRAUD_THREE_MARKS and FRAUD_STRANGER and FRAUD_ASKS_REPLY
    or (FRAUD_OPENING or FRAUD_ASKS_DETAILS or FRAUD_NOTICE or FRAUD_ABROAD or SUBJECT_GREETING or SUBJECT_FORTUNE)
    and (2 of (FRAUD_FORTUNE, FRAUD_ESTATE, FRAUD_PAYOUT, FRAUD_PROPOSAL)
    or FRAUD_FOUR_MARKS and 2 of (FRAUD_FORTUNE, FRAUD_ESTATE, FRAUD_PAYOUT, FRAUD_PROPOSAL, FRAUD_LOAN, FRAUD_PRIZE)))
  start: 4

CRYPTO_PAYMENT:
  description: Asks for cryptocurrency or for a wallet's keys.
  body:
    - '(bitcoin|btc|usdt|litecoin|ltc) (wallet|address)|in bitcoin|connect your wallet|(seed|recovery) phrase|wallet( is)?:? (bc1q|[13][a-z0-9]{25})'
    - 'bitcoin-(wallet|adresse)|(portefeuille|billetera|monedero|carteira|portafoglio) (de )?bitcoin|биткоин-?кошел|ビットコイン|比特币钱包'
CLAIMS_HACK:
  description: Claims to have broken into the reader's device.
  body:
    - '\bi( have| had|''ve)?( also)? (have|gained|got|obtained) (full |complete )?access to (all )?your|you through your (web ?cam|camera)|i recorded you|\bi (have |also )?installed (a|the|my) (trojan|spyware|malware)|(video|videos|it) to all (of )?your (contacts|friends)|installed pegasus'
    - 'i (have )?hacked (your|this)|hacked by me|i am a (professional )?hacker|video (of|showing) you\b|you masturbat|\bmy (malware|trojan|spyware)\b|sent you (an|this) e-?mail from your'
    - 'habe ich (\S+ )?zugriff auf ihre? gerät|masturbier|j''ai (eu|obtenu) accès à (vos|votre)|obtuve acceso a (tus|sus)|obtive acesso a|masturb(ando|ándo|ez)|я получил доступ к ваш|私は.{0,30}ハッキング|自慰行為'
  start: 1
EXTORTION:
  description: Claims a break-in and asks for cryptocurrency.
  meta: CLAIMS_HACK and CRYPTO_PAYMENT
  start: 4
