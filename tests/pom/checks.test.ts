// Each check finds its faults, and finds none in a sound story.

import { describe, expect, test } from "bun:test";
import fs from "node:fs";
import { readBible } from "../../examples/pom/src/bible.ts";
import { writeText } from "../../examples/pom/src/files.ts";
import { SCOPES, validate } from "../../examples/pom/src/validation.ts";
import { syncVault } from "../../examples/pom/src/vault.ts";
import { edit, emptyProject, findings, read, story } from "./project.ts";

const ONE = "03_manuscript/chapters/01-the-crack.md";
const TWO = "03_manuscript/chapters/02-the-fog.md";
const OUTLINE = "01_planning/outline.md";
const CAST = "02_story_bible/characters.md";
const SETUPS = "06_ledgers/setups.md";
const TIMELINE = "06_ledgers/timeline.md";

const SAVED: Record<string, (file: string, text: string) => string[]> = {
  "as it is": (file, text) => [file, text],
  "with a BOM and CRLF": (file, text) => [file, `\ufeff${text.replaceAll("\n", "\r\n")}`],
  "with CR and no last line end": (file, text) => [file, text.trimEnd().replaceAll("\n", "\r")],
  "with decomposed accents": (file, text) => [
    file.replace("the-fog", "brume à l'été").normalize("NFD"),
    text.normalize("NFD"),
  ],
  "with typographic marks": (file, text) => [file, text.replaceAll("'", "’").replaceAll(/^(#+) /gm, "$1\u00a0")],
  "with front matter and bold": (file, text) => [
    file,
    `---\ntags: [Draft Copy]\n---\n${text.replace(/^- (\w+):/gm, "* **$1:**")}`,
  ],
  "with tables without outer bars": (file, text) => [
    file,
    text.replace(/^\| ?(.*\S) ?\|$/gm, "$1").replace("Paid off", "PAID-OFF"),
  ],
  "with other chapter headings": (file, text) => [
    file.replace("/0", "/Chapter "),
    text.replace(/^## (\d)\./gm, "### Chapter $1 —"),
  ],
};

describe.each(Object.entries(SAVED))("a story saved %s", (_, saved) => {
  test("has no finding in any scope", async () => {
    const project = story(saved);
    for (const scope of SCOPES) expect(await findings(project, scope)).toEqual([]);
  });

  test("shows its faults", async () => {
    const faulty = (text: string) =>
      text.replace("and Mara heard", "and Zoë heard").replace("| 1 | 3 |", "| 1 | |").replace("03-03", "03-01");
    const project = story((file, text) => saved(file, faulty(text)));
    const found = (await findings(project, "all")).join("\n");
    for (const fault of ["Zoë is not in the story bible", "has no pay-off", "must come after"])
      expect(found).toContain(fault);
  });
});

test.each([
  ["files", ONE, "nine", "ten", `fail: ${ONE} has changed since it was registered`],
  ["canon", ONE, "and Mara heard", "and Tobias heard", `fail: ${ONE}:3: Tobias is not in the story bible`],
  ["canon", ONE, "that Brannock", "that Branock", "Branock is not in the story bible. Is it Brannock?"],
  ["canon", TWO, "Mara said", "Tobias said", "fail: 03_manuscript/chapters/02-the-fog.md:6: Tobias is not"],
  ["canon", TWO, "and Émile would", "and Dr. Öberg's son would", "Öberg is not in the story bible"],
  ["canon", TWO, "the *Petrel*", "the *Fulmar*", "Fulmar is not in the story bible"],
  ["canon", ONE, "shaving mirror", "Sheffield mirror", `fail: ${ONE}:4: Sheffield is not`],
  ["canon", ONE, "She swept", "Tobias opened", "warn: 03_manuscript/chapters/01-the-crack.md:3: Tobias may be a name"],
  ["canon", TWO, "and Émile would", "and Sea would", "warn: 03_manuscript/chapters/02-the-fog.md:4: Sea may be a name"],
  ["canon", OUTLINE, "while Émile", "while Jonas", `fail: ${OUTLINE}:5: Jonas is not`],
  ["canon", CAST, "Aliases: Émile", "Aliases: Émile, mara", `mara already names the entry at ${CAST}:3`],
  ["canon", "01_planning/brief.md", "English", "German", "warn: Names are not checked"],
  [
    "continuity",
    OUTLINE,
    /$/,
    "\n## 4. Dawn\n\nThey eat.\n",
    "fail: Chapter 4 of the outline (Dawn) is missing from 03_manuscript",
  ],
  ["continuity", OUTLINE, /## 3.*/s, "", "03-the-mirror.md is chapter 3, which the outline lacks"],
  ["continuity", OUTLINE, "## 3.", "## 2.", "chapter 2 stands where 3 should"],
  ["continuity", OUTLINE, "## 3. The mirror", "## Chapter Three", 'give "Chapter Three" a number in digits'],
  ["continuity", OUTLINE, /She hides.*/, "", "chapter 2 has no summary"],
  ["continuity", TWO, /By morning.*/s, "", `${TWO} has no text`],
  ["continuity", TWO, "a joke", "[insert joke]", `${TWO}:4: "[insert joke]" stands in`],
  ["continuity", TWO, "a joke", "[Insert the joke here]", "stands in for text"],
  [
    "continuity",
    SETUPS,
    "| 1 | 3 |",
    "| 1 | — |",
    `fail: ${SETUPS}:5: "The old keeper's shaving mirror" has no pay-off`,
  ],
  ["continuity", SETUPS, "| 1 | 3 |", "| 1 | open |", "has no pay-off"],
  ["continuity", SETUPS, "| 1 | 3 |", "| Ch. 1 | open: for the sequel |", "warn: 06_ledgers/setups.md:5"],
  ["continuity", SETUPS, "| 1 | 3 |", "| 3 | 1 |", "is paid off in chapter 1, before it is planted"],
  ["continuity", SETUPS, "| 1 | 3 |", "| 1 | 9 |", "names chapter 9, which the outline lacks"],
  ["continuity", SETUPS, "| 1 | 3 |", "| 1 | 2 |", 'is not in chapter 2: its cue "mirror" does not occur there'],
  ["continuity", SETUPS, "Paid off", "Later", "the table needs a column named Paid off"],
  ["continuity", SETUPS, /$/, "\nMore:\n| The bell | 1 | |\n", "the row has no header"],
  ["continuity", SETUPS, /$/, "| The bell | 1 | | | 3 |\n", "the row has more cells than the header"],
  ["continuity", TIMELINE, "1889-11-02", "1889-12-02", "after dying in 1889-11-20"],
  ["continuity", TIMELINE, "1889-11-02", "1850", 'Mara Voss is at "The keys change hands" (1850), before being born'],
  ["continuity", TIMELINE, "03-03 04:30", "03-02 8:30 pm", 'must come after "The lens cracks"'],
  [
    "continuity",
    TIMELINE,
    /$/,
    "| 1891-03-02 21:00 | Market | the keeper | Port Aldry | 1 | |\n",
    "and at the same time in Skerry Point",
  ],
  ["continuity", TIMELINE, /$/, "| 1891-03-05 | The lens cracks | | | | |\n", "is also dated 1891-03-02 21:00"],
  ["continuity", TIMELINE, /$/, "| 1880 | A wedding | Mara | | 3 | |\n", 'If that is meant, write "3 (flashback)"'],
  ["continuity", TIMELINE, "| Émile |", "| Voss |", "Voss may be Mara Voss or Émile Voss"],
  ["continuity", TIMELINE, "| Émile |", "| Tobias |", "Tobias is not in the story bible"],
  ["continuity", TIMELINE, /$/, "| 1880 | Egg | | | | Hen |\n| 1880 | Hen | | | | Egg |\n", "comes after itself"],
  ["continuity", TIMELINE, "23:00", "23:99", "is not a time"],
  ["continuity", CAST, "Died: 1889-11-20", "Died: 1888, at home.", "after dying in 1888"],
  ["continuity", SETUPS, "| mirror |", "| irror |", 'its cue "irror" does not occur'],
  ["continuity", TWO, /$/, "\n~~~\n\nTODO\n\n~~~\n", '"TODO" stands in'],
  ["canon", TWO, /^/, "---\nLondon: 1891\n\nShe met Tobias.\n\n---\n", "Tobias is not"],
  ["canon", TWO, /$/, "Her cousin—Jonas—was late.", "warn: 03_manuscript/chapters/02-the-fog.md:7: Jonas may be"],
  ["canon", TWO, /$/, "Marra turns. Marra waits.", "warn: 03_manuscript/chapters/02-the-fog.md:7: Marra (2 times)"],
  ["continuity", TIMELINE, "1891-03-04 23:00", "04/03/1891", '"04/03/1891" is not a time'],
  ["continuity", TIMELINE, "1891-03-04 23:00", "04-03-91", '"04-03-91" is not a time'],
  ["continuity", TIMELINE, "1891-03-04 23:00", "Day 3", "warn: Dates and counts of days are both in use"],
  ["continuity", TIMELINE, "| 2 | The lens", "| 1 | The lens", "has no event in chapter 2"],
  ["continuity", TIMELINE, "| The fog comes |\n", "| The thaw |\n", '"The thaw" is no event'],
  ["continuity", CAST, "Born: 1810", "Born: 1890", "dies in 1889-11-20, before being born in 1890"],
  [
    "continuity",
    CAST,
    "Born: 1810",
    "Born: May 1810",
    'warn: 02_story_bible/characters.md:17: "May 1810" is not checked',
  ],
  [
    "quick",
    "00_admin/artifact_manifest.json",
    '"path": "',
    '"path": "../',
    "is damaged, and is left as it is: artifacts[0].path",
  ],
  [
    "continuity",
    OUTLINE,
    /$/,
    "\n## 4 The inspector\n\nHe comes.\n",
    'write "4 The inspector" like the other chapters',
  ],
  ["continuity", OUTLINE, /$/, "\n### 4. The inspector\n\nHe comes.\n", 'like the other chapters, as "## 1. Title"'],
  ["continuity", OUTLINE, /$/, "\n## Chapter Four The inspector\n", "a number in digits"],
  ["continuity", OUTLINE, /$/, "\n## IV. The inspector\n", "like the other chapters"],
  ["continuity", TIMELINE, "| Émile |", "| Émile / Brannock |", "after dying"],
  ["continuity", TIMELINE, "| Émile |", "| Émile with Brannock |", "after dying"],
  [
    "continuity",
    TIMELINE,
    "| Émile |",
    "| Mrs. Brannock |",
    "warn: 06_ledgers/timeline.md:8: Mrs. Brannock is not checked",
  ],
  ["continuity", TIMELINE, "| Who |", "| Cast |", "warn: 06_ledgers/timeline.md:5: the column cast is not read"],
  ["continuity", TIMELINE, /\| Who \|(.*)1889-11-02/s, "| Who (POV) |$11889-12-02", "after dying"],
  ["continuity", TIMELINE, "1891-03-04 23:00", "1891, March 1", "is not a time"],
  [
    "continuity",
    TIMELINE,
    "1891-03-04 23:00",
    "1891-25-03",
    "warn: 06_ledgers/timeline.md:8: 1891-25-03 is read as year, month",
  ],
  ["continuity", TIMELINE, "1891-03-04 23:00", "1891-92", "is not a time"],
  [
    "continuity",
    SETUPS,
    /$/,
    "\n> [!note]\n> | Set-up | Planted | Paid off |\n> |-|-|-|\n> | The gun | 1 | |\n",
    "has no pay-off",
  ],
  ["continuity", SETUPS, /$/, "The gun\t1\t\t\n", "has tabs between its cells"],
  ["continuity", SETUPS, /$/, "\n## More\n\nThe gun | 1 | |\n", "the row has no header"],
  ["continuity", SETUPS, "| 1 | 3 |", "| 1 | 2nd book |", "has no pay-off"],
  ["continuity", SETUPS, /Cue \|(.*)\| mirror/s, "Cues |$1| mirr", 'its cue "mirr" does not occur'],
  ["continuity", TWO, "a joke", "[Scene continues: the argument goes here]", "stands in for text"],
  ["continuity", TWO, /$/, "\n*Word count: 350.*\n", `fail: ${TWO}:8: the line is no part of the story`],
  ["continuity", TWO, " the lamp.", " the", `warn: ${TWO} ends in mid-sentence`],
  ["continuity", TWO, /By morning.*/s, "An envelope.", `warn: ${TWO} has 2 words`],
  ["continuity", "01_planning/brief.md", "three short chapters", "about 1,200 words", "brief.md asks for 1200"],
  ["continuity", "01_planning/brief.md", "three short chapters", "60–80k words, in 3 chapters", "asks for 60000"],
  ["continuity", "01_planning/brief.md", "three short chapters", "between 2.5k and 5k+ words", "asks for 2500"],
  [
    "canon",
    TWO,
    "and Émile would",
    "and Émile Point would",
    `warn: ${TWO}:4: Émile Point joins the names of two entries`,
  ],
  [
    "canon",
    CAST,
    /$/,
    "\n| Name | Born |\n|---|---|\n| Tom | 1850 |\n",
    `warn: ${CAST}:24: the table's dates are not checked`,
  ],
  ["quick", "00_admin/project_state.json", '"pending"', '"done"', "stages[0].status must be one of"],
] as const)("%s: %s with %s as %j", async (scope, file, old, replacement, wanted) => {
  const project = story();
  edit(project, file, old, replacement);
  expect((await findings(project, scope)).join("\n")).toContain(wanted);
  const { passed } = await validate(project, scope);
  expect(passed).toBe(wanted.startsWith("warn"));
});

test.each([
  [
    TIMELINE,
    "| 1880 | A wedding | Mara and Émile | | 3 (flashback) | |\n| 1891 | The year of gales | Mara | | 3 | |\n",
  ],
  [TWO, '\n"No," I said on Monday. Nobody asked. She read HELP, and said, "Tomorrow." The Vosses were like that.\n'],
  [TWO, "\nIt was Mara's. They'd know: Wind does not lie.\n<!-- ask Tobias, and Jonas: TODO -->\n"],
  [TWO, '\n"Thank you, Inspector." %% ask Tobias %%\n\nThe Terrible Crack\n====\n'],
  [OUTLINE, "\n## Notes\n\n### Chapter 2 pacing\n\n### 1. Inciting incident\n\n## Chapter summary\n"],
  [
    OUTLINE,
    "\n| Viewpoint Character |\n|---|\n\nSee [[Mara]], [[characters#Old Brannock]], [[world]] and ![[cover_brief.md]].\n",
  ],
  [
    TIMELINE,
    "| 1891 | Gales | Émile (at sea), the crew, Mara Voss | | 1–3 | The keys change hands; The lens cracks |\n",
  ],
  [
    CAST,
    "\n## Notes\n\n## Others\n\n### Tom Reed (deceased)\n- Aliases: none\n\n### Ann Reed — his wife\n- Aliases: none\n",
  ],
  [TWO, "\nGulls followed her. Concrete had been poured. She saw [the log](log.md) [sic], and Mara Voss signed it.\n"],
  [OUTLINE, "\n### 1. Bell\n\n### 2. Flame\n\n### 3. Horn\n\n### 4. Dawn\n\n## Chapter continuity\n"],
  [SETUPS, "| The glass | 1 | 1 | shaving-mirror, gu-ll |\n| The bell | 3 | 3 | step, answer |\n"],
  [
    TWO,
    "\n[Add to cart] [Your reward is yet to come.]\n\nLet me know if you'd like the recipe.\n\nWord count was all. [Insert coin]\n\nThe End\n",
  ],
  [OUTLINE, "\n### 4 days later\n\n## 3 Act Structure\n\n## Epilogue ideas\n"],
  [
    TIMELINE,
    "| 1891 (Marianne is six) | Gales | N/A | | | |\n\n**Setting:** Skerry | **Span:** 1871–1891 | **Sea:** North\n",
  ],
  [CAST, "\n## Tom\n\n**Aliases:**\n- Role: hand\n\n## Ann\n\n**Aliases:**\n- Role: hand\n"],
  ["01_planning/brief.md", "- Word count: up to 5,000 words\n"],
  [SETUPS, "| The lamp | 1 | 3 | | \n| Her work | 1 | 3 | she, mirror |\n"],
])("what is sound in %s stays so", async (file, more) => {
  const project = story();
  edit(project, file, /$/, more);
  syncVault(project);
  for (const scope of ["canon", "continuity", "knowledge"] as const) expect(await findings(project, scope)).toEqual([]);
});

test.each([
  ["characters.md", "## Old Brannock\n\n### Facts\n\n- Died: 1888\n- Aliases: Bran\n"],
  ["characters.md", "## Old Brannock\n\n- Born: 1810, Died: 1888; Aliases: Bran\n"],
  ["characters.md", "## Old Brannock\n\n**Death** – 1888\n\n- Aliases:\n  - Bran\n- Wants: sleep\n"],
  ["characters.md", "## Old Brannock\n\n| Fact | Value |\n|---|---|\n| Died | 1888 |\n| Alias | Bran |\n"],
  ["characters.md", "## Old Brannock\n\n- Mother: Ilse, died: 1820\n- Death: drowned\n- Died: 1888\n- Alias: Bran\n"],
  [
    "characters.md",
    "## The dead\n\n### Overview\n\nFew.\n\n### Old Brannock\n\nRole: keeper · Died: 1888 · Alias: Bran\n",
  ],
  ["dead.md", "---\naliases: []\n---\n# The dead\n\n## Tom\n\nA boy.\n\n## Old Brannock\n\nDied: 1888\nAlias: Bran\n"],
  ["people/b.md", "# Old Brannock\n\n## Identity\n\nAlias: Bran\n\n## Life\n\nDied: 1888\n\n# Arc\n\nNone.\n"],
  ["Old Brannock.md", "# Old Brannock\n\nDied: 1888\nAlias: Bran\n\n## Habits\n\nHe kept all.\n"],
  ["dead.md", "# Tom\n\nBorn: 1800\n\n## Habits\n\nNone.\n\n# Others\n\n## Old Brannock\n\nDied: 1888\nAlias: Bran\n"],
  ["dead.md", "# Tom\n\nA boy.\n\n# Old Brannock\n\nDied: 1888\nAlias: Bran\n"],
  ["people/Old Brannock.md", '---\ndied: "1888"\naliases:\n- Bran\n---\nHe kept all.\n'],
  ["people/Old Brannock.md", "---\ndate of death: 1888\naliases: [Bran]\n---\nHe kept all.\n"],
  ["people/dead.md", "## Tom\n\n- Born: 1800\n\n## Old Brannock\n\n- Died: 1888\n- Aliases: Bran\n"],
])("a life is read from %s as %j", async (name, text) => {
  const project = story();
  const file = `02_story_bible/${name}`;
  edit(project, CAST, /## Old Brannock.*/s, "");
  writeText(project.root, file, (file === CAST ? read(project, CAST) : "") + text);
  expect(await findings(project, "continuity")).toEqual([
    expect.stringMatching(/Old Brannock is at .* dying in 1888$/),
  ]);
  expect(readBible(project.root).find((it) => it.name === "Old Brannock").aliases).toEqual(["Bran"]);
});

test("a chapter that is a copy of another fails", async () => {
  const project = story();
  writeText(project.root, TWO, read(project, ONE).replace("The crack", "The fog"));
  expect(await findings(project, "continuity")).toEqual([`fail: ${TWO} has the same text as ${ONE}`]);
});

test("the beats of a plan and the gulls of a chapter fail no gate", async () => {
  const project = story();
  edit(project, OUTLINE, /$/, "\n- **Beat:** Inciting Incident\n- Dark Night of the Soul\n\nGoal, Obstacle and Turn\n");
  edit(project, TWO, /$/, "Gulls answered.");
  expect((await validate(project, "canon")).passed).toBe(true);
});

test("a chapter's file that is missing, doubled, stray or in another encoding is named", async () => {
  const project = story();
  fs.renameSync(`${project.root}/${TWO}`, `${project.root}/03_manuscript/chapters/01 copy.md`);
  writeText(project.root, "03_manuscript/chapters/03.docx", "PK");
  expect(await findings(project, "files")).toEqual([expect.stringContaining(`${TWO} is missing`)]);
  const found = (await findings(project, "continuity")).join("\n");
  for (const fault of [
    "Chapter 2 of the outline (The fog) is missing",
    "Chapter 1 has several files",
    "03.docx is no chapter",
  ])
    expect(found).toContain(fault);
  fs.writeFileSync(`${project.root}/${ONE}`, Buffer.from("Émile", "latin1"));
  expect(await findings(project, "canon")).toEqual([`fail: ${ONE} is not UTF-8 text. Save it again as UTF-8`]);
});

test("a new project lacks only its brief, and no check passes by looking at nothing", async () => {
  const project = emptyProject();
  syncVault(project);
  expect(await findings(project, "all")).toEqual(["fail: 01_planning/brief.md has not been written"]);
  expect((await validate(project, "canon")).checks.map(({ status }) => status)).toEqual(["skip", "skip"]);
  expect((await validate(project, "delivery")).passed).toBe(false);
  project.state.stages[0].status = "complete";
  expect(await findings(project, "quick")).toEqual([expect.stringContaining("as passed, without its gate")]);
});

describe("the vault", () => {
  test.each([
    ["[[mara voss]] [[bible/Émile Voss|him]] [[Chapter 1#In it]] [[#Mine]] ![[map.png]] [[index.md]]", []],
    [
      "[a](bible/Mara%20Voss.md) [b](<bible/Old Brannock.md>) [c](../01_planning/brief.md#brief) [d](https://example.org)",
      [],
    ],
    ["`[[code]]`\n```\n[[fenced]]\n```\n| [[Petrel\\|boat]] |", []],
    ["[[Mara\u00a0Voss]]\n[a]: index.md\n[^1]: Note\n[b]: gone.md", ["mine.md:5: the link to gone.md"]],
    ["[[Tobias]]", ["mine.md:2: the link to Tobias leads to no file"]],
    ["[[Petrel#Crew]] [a](gone.md) [b](../../outside.md)", ['no heading "Crew"', "gone.md leads", "outside.md leads"]],
  ])("with %j", async (links, wanted) => {
    const project = story();
    writeText(project.root, "content/mine.md", `# Mine\n${links.normalize("NFD")}\n`);
    writeText(project.root, "content/pictures/map.png", "");
    fs.writeFileSync(`${project.root}/../outside.md`, "");
    expect(await findings(project, "knowledge")).toEqual(wanted.map((it) => expect.stringContaining(it)));
  });

  test("with a link among a note's properties", async () => {
    const project = story();
    writeText(project.root, "content/mine.md", '---\nrelated: "[[Nobody]]"\n---\n');
    expect(await findings(project, "knowledge")).toEqual([expect.stringContaining("mine.md:2: the link to Nobody")]);
  });

  test("follows the bible, and keeps what the writer changed in it", async () => {
    const project = story();
    expect(read(project, "content/bible/Mara Voss.md")).toContain("[[chapters/Chapter 3|Chapter 3: The mirror]]");
    edit(project, "content/bible/Skerry Point.md", "ninety", "a hundred");
    edit(project, "content/index.md", /\n/g, "\r\n");
    edit(
      project,
      "02_story_bible/world.md",
      "## Port Aldry",
      "## Aldry: the [old] port / town\n[Brief](../01_planning/brief.md)",
    );
    edit(project, "02_story_bible/world.md", "## Skerry Point", "## Skerry");
    expect(await findings(project, "knowledge")).toContain("warn: content/index.md is out of date. Run /pom vault");
    syncVault(project);
    expect(fs.readdirSync(`${project.root}/content/bible`)).not.toContain("Port Aldry.md");
    expect(read(project, "content/bible/Skerry Point.md")).toContain("a hundred");
    expect(await findings(project, "knowledge")).toEqual([]);
  });
});
