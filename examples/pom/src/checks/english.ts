// English words that have a capital without being a name that a story invents.

const words = (list: string): Set<string> => new Set(list.trim().split(/\s+/));

/** In lower case. */
export const COMMON = words(`
  monday tuesday wednesday thursday friday saturday sunday january february march april may june july august september
  october november december christmas easter halloween god lord heaven hell christ jesus earth north south east west
  english french german spanish italian latin greek russian chinese japanese american british irish scottish welsh
  mr mrs ms miss dr st sir madam lady king queen prince princess duke captain colonel major general sergeant doctor
  professor father mother mum mom dad mama papa ma pa aunt auntie uncle grandma grandpa gran sister brother master
  majesty highness inspector constable detective officer reverend vicar bishop nurse judge president mayor governor
  minister senator lieutenant admiral commander corporal chief boss madame monsieur mister grandmother grandfather
  chapter part act scene book day prologue epilogue end midpoint climax beat goal obstacle turn viewpoint conflict stakes
  i you he she it we they me him her us them my your his its our their mine yours this that these those who whom whose
  what which when where why how there here someone somebody something anyone anybody anything everyone everybody
  everything nobody nothing none no one two three four five six seven eight nine ten each both neither either another
  other others all some any many most more much few several such a an the and but or nor so yet for if as at by in of
  on to up out off from with without into onto over under after before since until while because though although then
  than now once again never always often soon still just only even not yes oh ah well okay please perhaps maybe is are
  was were be been am do does did have has had will would can could shall should must might let don't won't can't
  people men women children today tomorrow yesterday tonight
`);

/** Nouns that need no article, and so may begin a sentence as a name does. */
export const THINGS = words(`
  fog mist rain snow sleet frost ice wind thunder lightning weather air water spray foam steam smoke fire heat cold light
  sunlight moonlight daylight lamplight darkness dark dawn dusk morning noon afternoon evening night midnight spring summer
  autumn winter time silence noise music laughter traffic dust ash sand mud dirt gravel stone rock concrete glass metal
  iron steel rust wood paper paint oil salt grass weed moss blood sweat breath hair skin pain fear panic anger grief shame
  guilt relief hunger sleep memory life death love luck money work news word talk bread coffee tea wine food dinner supper
  breakfast lunch school half
`);

/** Verbs that show the word before them to be a speaker. Gulls may answer and waves laugh, but neither says. */
export const SPEECH = words("said says asked asks replied replies muttered mutters");

/** Past tenses that do not end in -ed. */
export const PAST = words("came went took stood sat ran saw knew held put had was left gave found told kept thought");

/** Their full stop ends no sentence. */
export const ABBREVIATIONS = words("mr mrs ms dr st prof capt col sgt rev");
