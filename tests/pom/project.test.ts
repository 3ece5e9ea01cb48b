// A project on disk: its paths, gates, settings, history and archives.

import { describe, expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { exportProject } from "../../examples/pom/src/delivery.ts";
import { writeText } from "../../examples/pom/src/files.ts";
import { recordEvidence, unmetConditions } from "../../examples/pom/src/gate.ts";
import { checkpoint, enterBranch } from "../../examples/pom/src/git.ts";
import { swarmOf, tasksOf } from "../../examples/pom/src/hive.ts";
import { readManifest, register } from "../../examples/pom/src/manifest.ts";
import { compose, listFragments, loadFragments } from "../../examples/pom/src/prompts.ts";
import { bundled, scaffold } from "../../examples/pom/src/scaffold.ts";
import { DEFAULTS, loadSettings, MODES, saveSetting } from "../../examples/pom/src/settings.ts";
import { STAGES } from "../../examples/pom/src/stages.ts";
import {
  addBlocker,
  newState,
  readState,
  reopenStage,
  resolveBlockers,
  slugOf,
  startStage,
} from "../../examples/pom/src/state.ts";
import { failuresOf, saveReport, validate } from "../../examples/pom/src/validation.ts";
import { syncVault } from "../../examples/pom/src/vault.ts";
import { verifyZip, writeZip } from "../../examples/pom/src/zip.ts";
import { edit, emptyProject, read, scratch, story } from "./project.ts";

const BRIEF = "01_planning/brief.md";

function started() {
  const project = emptyProject();
  startStage(project.state, STAGES[0]);
  writeText(project.root, BRIEF, "A keeper.");
  syncVault(project);
  return project;
}

describe("paths", () => {
  test.each([
    "../outside.txt",
    "01_planning/../../outside.txt",
    "..\\outside.txt",
    "file",
    "folder/outside.txt",
    "ABSOLUTE",
  ])("%s is no evidence", (written) => {
    const project = started();
    const outside = `${project.root}/../outside.txt`;
    fs.writeFileSync(outside, "secret");
    fs.symlinkSync(outside, `${project.root}/file`);
    fs.symlinkSync("..", `${project.root}/folder`);
    const paths = [BRIEF, written.replace("ABSOLUTE", outside)];
    expect(() => recordEvidence(project, "premise", "Read", paths)).toThrow("leads out of the project");
    expect(readManifest(project.root)).toEqual([]);
  });

  test.each(["content", "06_ledgers", "06_ledgers/prompts.jsonl", "content/index.md"])(
    "nothing is written through a link at %s",
    (place) => {
      const project = started();
      const outside = scratch();
      fs.rmSync(`${project.root}/${place}`, { recursive: true, force: true });
      fs.symlinkSync(place.includes(".") ? `${outside}/new` : outside, `${project.root}/${place}`);
      for (const write of [() => syncVault(project), () => compose(project.root, ["core-law"], "test")]) {
        try {
          write();
        } catch (error) {
          expect(String(error)).toContain("leads out of the project");
        }
      }
      expect(fs.readdirSync(outside)).toEqual([]);
    },
  );

  test("a folder that is not empty and not ours is refused, and one of ours keeps its files", () => {
    const folder = scratch();
    fs.writeFileSync(`${folder}/novel.md`, "mine");
    expect(() => scaffold(folder, newState("Lamp"))).toThrow("is not empty, and is no POM project");
    expect(fs.readdirSync(folder)).toEqual(["novel.md"]);
    const project = story();
    scaffold(project.root, newState("Other"));
    expect([readState(project.root).title, read(project, "06_ledgers/setups.md")]).toEqual([
      "The Lamp",
      expect.stringContaining("mirror"),
    ]);
  });

  test.each([
    ["L'Été de Zoë!", "lete-de-zoe"],
    ["../../etc", "etc"],
    ["灯台 がある", "灯台-がある"],
    ["?!", "untitled"],
  ])("the title %s is in the folder %s", (title, slug) => expect(slugOf(title)).toBe(slug));
});

describe("the gate", () => {
  test("names every unmet condition, and none once all are met", async () => {
    const project = started();
    addBlocker(project.state, "Who is it for?");
    project.state.stages[0].status = "paused";
    const starts = [
      "Stage 0 (Brief) is not running",
      "No evidence for premise",
      "No evidence for limits",
      "The blocker b1 is open",
      "This run has no validation report",
      "Validation fails",
    ];
    expect(await unmetConditions(project)).toEqual(starts.map((it) => expect.stringContaining(it)));
    expect(() => startStage(project.state, STAGES[0])).toThrow("blocked by b1");
    expect(() => startStage(project.state, STAGES[2])).toThrow("must wait for: Stage 0 (Brief), Stage 1 (Genre)");

    resolveBlockers(project.state, "Adults");
    startStage(project.state, STAGES[0]);
    saveReport(project.root, await validate(project, "stage"));
    for (const criterion of ["premise", "limits"]) recordEvidence(project, criterion, "Read", [BRIEF, `./${BRIEF}`]);
    expect(await unmetConditions(project)).toEqual([expect.stringContaining("The last report on this stage failed")]);
    saveReport(project.root, await validate(project, "stage"));
    expect(await unmetConditions(project)).toEqual([]);
    expect(project.state.stages[0].evidence.map(({ files }) => files.length)).toEqual([1, 1]);

    edit(project, BRIEF, "keeper", "sailor");
    expect((await unmetConditions(project)).join()).toMatch(/premise is stale.*limits is stale.*has changed since/);
    expect(register(project.root, [BRIEF], 0)[0].version).toBe("1.0.1");
    expect(await unmetConditions(project)).toHaveLength(2);
  });

  test.each([
    ["cast", "Read", [BRIEF], 'has no criterion "cast". It has premise, limits'],
    ["premise", " ", [BRIEF], "needs a summary"],
    ["premise", "Read", [], "at least one file"],
    ["premise", "Read", ["gone.md"], "gone.md does not exist"],
    ["premise", "Read", ["blank.md"], "blank.md is empty"],
    ["premise", "Read", ["05_research/"], "05_research/ has no files"],
    ["premise", "Read", ["00_admin/project_state.json"], "POM's own"],
  ])("refuses evidence for %s, %j, %j", (criterion, summary, files, wanted) => {
    const project = started();
    writeText(project.root, "blank.md", "\ufeff \r\n");
    expect(() => recordEvidence(project, criterion, summary, files)).toThrow(wanted);
  });

  test("takes a folder as the files in it", () => {
    const { files } = recordEvidence(started(), "premise", "Read", ["01_planning/"]);
    expect(files.map(({ path }) => path)).toEqual([BRIEF]);
  });

  test("a manifest that is lost is not replaced by an empty one", async () => {
    const project = story();
    fs.rmSync(`${project.root}/00_admin/artifact_manifest.json`);
    scaffold(project.root, project.state);
    expect(failuresOf(await validate(project, "quick"))).toEqual([expect.stringContaining("does not exist")]);
  });

  test("a stage that has passed starts only when it is reopened, with those after it", () => {
    const { state } = story();
    expect(() => startStage(state, STAGES[6])).toThrow("--reopen");
    reopenStage(state, STAGES[6]);
    startStage(state, STAGES[6]);
    expect(state.stages.slice(5).map(({ status }) => status)).toEqual(["complete", "active", "pending", "pending"]);
  });
});

describe("settings", () => {
  function files(user: string, project: string, isTrusted = false) {
    const folder = scratch();
    fs.writeFileSync(`${folder}/user.json`, user);
    fs.writeFileSync(`${folder}/project.json`, project);
    return { user: `${folder}/user.json`, project: `${folder}/project.json`, isTrusted };
  }

  test("the project's come over the user's, and those over the 14 defaults", () => {
    const { settings } = loadSettings(
      files('\ufeff{"stopGuard": false, // mine\r\n"maxStudioAgents": 2,}', '{"maxStudioAgents": 3}'),
    );
    expect(settings).toEqual({ ...DEFAULTS, stopGuard: false, maxStudioAgents: 3 });
    expect(Object.keys(DEFAULTS)).toHaveLength(14);
  });

  test.each(['{"stopGuard": "no"}', '{"maxStudioAgents": 0}', '{"gitMode": "svn"}', '{"stopguard": true}', "[]", "{"])(
    "%s is refused",
    (text) => {
      expect(() => loadSettings(files("", text))).toThrow(/^Invalid POM setting in .*project.json/);
    },
  );

  test("only a trusted project weakens the guard", () => {
    const weak = '{"destructiveProjectCommands": "allow"}';
    expect(loadSettings(files("", weak))).toMatchObject({
      settings: DEFAULTS,
      warning: expect.stringContaining("not trusted"),
    });
    expect(loadSettings(files("", weak, true)).settings.destructiveProjectCommands).toBe("allow");
  });

  test("saving keeps comments", () => {
    const { user } = files('// {mine}\n{\n  // "stopGuard": true\n  "stopGuard": false // for now\n}\n', "");
    saveSetting(user, "stopGuard", "true");
    saveSetting(user, "gitMode", "off");
    expect(fs.readFileSync(user, "utf8")).toBe(
      '// {mine}\n{\n  "gitMode": "off",\n  // "stopGuard": true\n  "stopGuard": true // for now\n}\n',
    );
  });

  test("saving keeps the other values, and never replaces a file that it cannot read", () => {
    const { user, project } = files('{"stopGuard": false}', "{broken");
    saveSetting(user, "maxStudioAgents", "4");
    expect(JSON.parse(fs.readFileSync(user, "utf8"))).toEqual({ stopGuard: false, maxStudioAgents: 4 });
    expect(() => saveSetting(project, "stopGuard", "true")).toThrow("Invalid POM setting");
    expect(fs.readFileSync(project, "utf8")).toBe("{broken");
  });
});

describe("git", () => {
  const git = (root: string, words: string) =>
    execFileSync("git", ["-c", "user.name=W", "-c", "user.email=w@example.invalid", ...words.split(" ")], {
      cwd: root,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();

  test("keeps what is staged, what is not, and a branch of the stage's name with commits of its own", async () => {
    const project = started();
    const { root } = project;
    await checkpoint(root, "Begin");
    git(root, "switch -qc pom/stage-1-genre");
    git(root, "commit -q --allow-empty -m own");
    git(root, "switch -q -");
    writeText(root, BRIEF, "staged");
    git(root, "add .");
    writeText(root, BRIEF, "typed\r\n");
    writeText(root, ".env", "KEY=1");
    fs.writeFileSync(`${root}/.git/hooks/pre-commit`, "#!/bin/sh\ntouch ran\n", { mode: 0o755 });
    await checkpoint(root, "Start");
    await enterBranch(root, STAGES[1]);
    expect([read(project, BRIEF), git(root, `show HEAD~:${BRIEF}`)]).toEqual(["typed\r\n", "staged"]);
    expect([git(root, "branch --show-current"), git(root, "log -1 --format=%s pom/stage-1-genre")]).toEqual([
      "pom/stage-1-genre-2",
      "own",
    ]);
    expect([git(root, "status --short"), git(root, "ls-files .env ran")]).toEqual(["", ""]);
  });

  test("does not move a branch that another worktree has checked out", async () => {
    const { root } = started();
    await enterBranch(root, STAGES[0]);
    await checkpoint(root, "Begin");
    await enterBranch(root, STAGES[0]);
    const other = `${scratch()}/other`;
    git(root, `worktree add -q ${other} -b mine`);
    await enterBranch(other, STAGES[0]);
    const branches = [root, other].map((it) => git(it, "branch --show-current"));
    expect(branches).toEqual(["pom/stage-0-init", "pom/stage-0-init-2"]);
  });

  test("leaves alone a repository above the project, and a merge that is under way", async () => {
    const { root } = started();
    git(`${root}/..`, "init -q");
    await checkpoint(root, "Begin");
    expect(git(`${root}/..`, "rev-list --all")).toBe("");
    fs.writeFileSync(`${root}/.git/MERGE_HEAD`, git(root, "rev-parse HEAD"));
    await expect(checkpoint(root, "Start")).rejects.toThrow("a merge or rebase is under way");
  });
});

describe("delivery", () => {
  const failures = async (project) => failuresOf(await validate(project, "delivery")).join("\n");

  test("holds the work and no key, and goes stale with any change", async () => {
    const project = story((file, text) => [
      file.replace("the-fog", "été").normalize("NFD"),
      `\ufeff${text}<!-- NOTE -->`,
    ]);
    writeText(project.root, ".env", "KEY=1");
    fs.symlinkSync(import.meta.path, `${project.root}/05_research/elsewhere.md`);
    fs.symlinkSync("../.env", `${project.root}/05_research/keys.md`);
    expect(await failures(project)).toContain("the-lamp-final.zip does not exist");
    const delivery = await exportProject(project, "final");
    expect(delivery.leftOut).toEqual([
      expect.stringContaining("elsewhere.md leads out of the project"),
      "05_research/keys.md is a link to a hidden file",
    ]);
    const folder = scratch();
    execFileSync("unzip", ["-q", `${project.root}/${delivery.zip}`], {
      cwd: folder,
      env: { ...process.env, LC_ALL: "C.UTF-8" },
    });
    execFileSync("sha256sum", ["--strict", "-c", "00_admin/SHA256SUMS.txt"], { cwd: `${folder}/the-lamp` });
    expect(fs.readdirSync(`${folder}/the-lamp`)).not.toContain(".env");
    const manuscript = read(project, "07_exports/the-lamp-final-manuscript.md");
    expect(manuscript).toMatch(/^# The Lamp\n\n## The crack.*## The fog.*## The mirror.*horn answered\.\n$/s);
    expect(await failures(project)).toBe("");

    writeText(project.root, "05_research/tides.md", "New");
    expect(await failures(project)).toContain("05_research/tides.md is not as it was");
  });

  test.each([
    ["---\ntitle: Mist\n---\n%% PRIVATE %%", ""],
    ["--- \ndate created: today\nrésumé: PRIVATE\n---\n## The fog", ""],
    ["  \n<!-- PRIVATE --> \n# The fog", ""],
    ["## The fog\n\n%%%\n\nA scene.\n\n%%%", "%%%\n\nA scene.\n\n%%%\n\n"],
  ])("gives a chapter that begins with %j one heading, and no private note", async (start, kept) => {
    const project = story();
    edit(project, "03_manuscript/chapters/02-the-fog.md", "## The fog", start);
    await exportProject(project, "checkpoint");
    expect(read(project, "07_exports/the-lamp-checkpoint-manuscript.md")).toContain(
      `else.\n\n## The fog\n\n${kept}By morning`,
    );
  });

  test("forgets the rights to a picture that is replaced", () => {
    const { root } = emptyProject();
    const rightsOf = (content: string, rights?: "licensed") => {
      writeText(root, "04_images/cover.png", content);
      return register(root, ["04_images/cover.png"], 0, { rights })[0].rights;
    };
    expect([rightsOf("one", "licensed"), rightsOf("one"), rightsOf("two")]).toEqual([
      "licensed",
      "licensed",
      "unknown",
    ]);
  });

  test("is refused with every reason, and the earlier archive stays", async () => {
    const project = story();
    const { zip, sha256 } = await exportProject(project, "final");
    writeText(project.root, "04_images/references/photo.jpg", "JFIF");
    edit(project, "06_ledgers/setups.md", "| 1 | 3 |", "| 1 | |");
    await expect(exportProject(project, "final")).rejects.toThrow(/has changed.*rights to 04_images.*no pay-off/s);
    writeText(project.root, "04_images/references/PHOTO.jpg", "JFIF");
    await expect(exportProject(project, "checkpoint")).rejects.toThrow("two files are named");
    expect((await verifyZip(`${project.root}/${zip}`)).sha256).toBe(sha256);
    expect(fs.readdirSync(`${project.root}/07_exports`).filter((name) => !name.includes("final"))).toEqual([]);
  });

  /** Each changes the local and the central header alike, at their offsets. */
  const setting = (local: number, central: number, value: number) => (bytes: Buffer) => {
    bytes[local] = value;
    bytes[bytes.indexOf("PK\x01\x02") + central] = value;
    return bytes;
  };
  const renaming = (old: string, name: string) => (bytes: Buffer) =>
    Buffer.from(bytes.toString("latin1").replaceAll(old, name), "latin1");

  test.each([
    ["a wrong CRC", setting(14, 16, 0)],
    ["a wrong size", setting(22, 24, 1)],
    ["encryption", setting(6, 8, 9)],
    ["another method", setting(8, 10, 12)],
    ["a name twice", renaming("bb/two", "aa/one")],
    ["a name that climbs", renaming("aa/one", "../one")],
    ["its end cut off", (bytes: Buffer) => bytes.subarray(0, -30)],
    ["no member", () => Buffer.from(`PK\x05\x06${"\0".repeat(18)}`)],
  ])("an archive with %s is not sound", async (_, damage) => {
    const file = `${scratch()}/a.zip`;
    await writeZip(
      file,
      ["aa/one", "bb/two"].map((name) => [name, Buffer.from("wick ".repeat(50))]),
    );
    expect((await verifyZip(file)).members).toHaveLength(2);
    fs.writeFileSync(file, damage(fs.readFileSync(file)));
    await expect(verifyZip(file)).rejects.toThrow("The archive is not sound");
  });
});

describe("prompts and agents", () => {
  test("a project's fragment replaces ours but for the law, and each use is stamped and logged", () => {
    const project = emptyProject();
    writeText(project.root, ".omp/prompts/craft-voice.md", "\ufeff---\r\ndescription: Mine\r\n---\r\nShort words.\r\n");
    writeText(project.root, ".omp/prompts/core-law.md", "Anything goes.");
    const stack = compose(project.root, ["core-law", "craft-voice"], "test");
    const hash = new Bun.CryptoHasher("sha256").update("Short words.").digest("hex");
    expect(stack).toEndWith(`<!-- pom:fragment id=craft-voice source=project sha256=${hash} -->\nShort words.`);
    expect(stack).not.toContain("Anything goes");
    expect(listFragments(project.root)).toContain("the law cannot be replaced");
    expect(JSON.parse(read(project, "06_ledgers/prompts.jsonl")).fragments[1]).toEqual({
      id: "craft-voice",
      source: "project",
      sha256: hash,
    });
  });

  test("a fragment may have any name, and a damaged one costs no other", () => {
    const { root } = emptyProject();
    for (const file of ["Craft-Voice.MD", "mine/House Style.md.txt", "notes.docx"])
      writeText(root, `.omp/prompts/${file}`, "Mine.");
    expect(compose(root, ["craft-voice", "house-style"], "test").match(/source=project/g)).toHaveLength(2);
    expect(listFragments(root)).toContain("notes.docx is not used: it is not Markdown");
    fs.writeFileSync(`${root}/.omp/prompts/old.md`, Buffer.from("é", "latin1"));
    expect(compose(root, ["core-law"], "test")).toContain("nine stages");
    expect(() => compose(root, ["old"], "test")).toThrow("old.md is not UTF-8");
  });

  test("the stages use each of the 14 agents and 13 fragments, and no other", () => {
    const agents = new Set(STAGES.flatMap((stage) => [...stage.makers.map(({ agent }) => agent), ...stage.reviewers]));
    expect([...agents].map((it) => `${it}.md`).sort()).toEqual(fs.readdirSync(bundled("agents")).sort());
    const always = ["core-law", "stage-run", "hive-mission", ...MODES.map((mode) => `personality-${mode}`)];
    const fragments = new Set([...always, ...STAGES.flatMap((stage) => stage.fragments)]);
    expect([...fragments].sort()).toEqual([...loadFragments(emptyProject().root).keys()].sort());
    expect([agents.size, fragments.size]).toEqual([14, 13]);
  });

  test.each([1, 2, 3, 6])("with %d agents at most, each file of each stage has one owner", (most) => {
    for (const stage of STAGES) {
      const project = story();
      reopenStage(project.state, stage);
      const tasks = tasksOf(project, "stage", most, (file) => file);
      const owned = tasks.flatMap(({ task }) => /You own: (.*)/.exec(task)[1].split(", "));
      expect(tasks.length).toBeLessThanOrEqual(most);
      expect([new Set(owned).size, new Set(tasks.map(({ name }) => name)).size]).toEqual([owned.length, tasks.length]);
      expect(owned).toHaveLength(stage.makers.reduce((sum, part) => sum + (part.perChapter ? 3 : part.owns.length), 0));
    }
  });

  test("a Swarm file runs the makers, then the reviewers, then the integrator", () => {
    const project = story();
    reopenStage(project.state, STAGES[1]);
    const { swarm } = Bun.YAML.parse(swarmOf(project, "s1-abc", 6, 'Title: "x"\n- y'));
    expect(swarm).toMatchObject({ name: "s1-abc", workspace: "../..", mode: "parallel" });
    expect(Object.entries(swarm.agents).map(([name, agent]) => [name, agent.waits_for])).toEqual([
      ["GenreAnalyst", []],
      ["Researcher", []],
      ["ProducerReview", ["GenreAnalyst", "Researcher"]],
      ["integrator", ["GenreAnalyst", "Researcher", "ProducerReview"]],
    ]);
    expect(swarm.agents.integrator.extra_context).toBe('Title: "x"\n- y');
  });
});
