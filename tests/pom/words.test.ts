// What is typed after `/pom`, and what the model types into a shell.

import { expect, test } from "bun:test";
import path from "node:path";
import { destroys } from "../../examples/pom/src/destructive.ts";
import { parseInvocation } from "../../examples/pom/src/words.ts";
import { emptyProject } from "./project.ts";

test.each([
  ["", "dashboard", [], {}],
  ["NEW The Keeper's Lamp", "new", ["The", "Keeper's", "Lamp"], {}],
  ["new 'The Keeper's Lamp' --here", "new", ["The Keeper's Lamp"], { here: "" }],
  ['new “L’été”  "a \\" b" "--x" ""', "new", ["L’été", 'a " b', "--x", ""], {}],
  [
    'evidence cast my\\ file.md a\\b.md --summary="It is = so"',
    "evidence",
    ["cast", "my file.md", "a\\b.md"],
    { summary: "It is = so" },
  ],
])("/pom %s", (line, verb, words, flags) => {
  const invocation = parseInvocation(line);
  expect([invocation.verb, invocation.words, Object.fromEntries(invocation.flags)]).toEqual([verb, words, flags]);
});

test.each(["set in the '90s about a keeper", 'She says "no", and "yes" -- twice'])(
  "the wish %j stays as typed",
  (wish) => {
    expect(parseInvocation(`run ${wish} --mode=editor`).typed.join(" ")).toBe(wish);
  },
);

test("an open quote is named", () => expect(() => parseInvocation('new "Lamp')).toThrow("A quote is not closed"));

const { root } = emptyProject();
const above = path.dirname(root);

test.each([
  [root, "rm -rf 03_manuscript"],
  [root, "ls; /bin/rm 'a b.md'"],
  [root, "rm *.md"],
  [root, 'rm -r "$DIR"'],
  [root, "echo $(rm a)"],
  [root, "sudo -u x env A=1 rm a"],
  [root, "bash -c 'cd content && rm a'"],
  [root, "ls | xargs -n 1 rm"],
  [root, `for f in a b; do rm \${f}; done`],
  [root, "find . -name '*.md' -delete"],
  [root, "find -name a -exec rm {} +"],
  [root, "mv 03_manuscript /tmp"],
  [root, "(cd /tmp && ls); rm a"],
  [root, "truncate -s 0 a.md"],
  [root, "git reset -q --hard HEAD~"],
  [root, "git checkout -- ."],
  [root, "git restore a.md"],
  [root, "echo x > AGENTS.md"],
  [root, "mv a.md AGENTS.md"],
  [root, "cp /dev/null AGENTS.md"],
  [root, "git stash"],
  [root, "git branch -D pom/stage-0-init"],
  [root, "echo {} >00_admin/project_state.json"],
  [root, "sed -i s/a/b/ 00_admin/project_state.json"],
  [root, "cat <<E > a\ntext\nE\nrm a"],
  [above, "rm -rf lamp"],
  [above, "rm -rf ."],
  [above, "rm -rf l*"],
  [above, "mv lamp old"],
  [above, "cd lamp && git clean -fdx"],
  [above, "git -C lamp reset --hard"],
  [above, "git clean -ffd"],
])("in %s, %j is destructive", (cwd, line) => expect(destroys(line, { root, cwd })).toBe(true));

test.each([
  [root, "wc -w 03_manuscript/chapters/*.md 2>/dev/null"],
  [root, "echo 'rm -rf .' && grep -rn rm ."],
  [root, 'git commit -m "reset --hard; rm a"'],
  [root, "git status; git log; git stash list; git clean -n; git checkout -b mine"],
  [root, "rm /tmp/scratch.txt 2>&1"],
  [root, "cd /tmp && rm scratch.txt"],
  [root, "mv a.md 05_research/"],
  [root, "echo x >> AGENTS.md; echo x > new.md"],
  [root, "cp 00_admin/project_state.json /tmp/copy"],
  [root, "cat <<'E' > notes.md\nrm is a word\nE"],
  [above, "rm notes.txt lamp-old/a"],
  [above, "git reset --hard"],
])("in %s, %j is not", (cwd, line) => expect(destroys(line, { root, cwd })).toBe(false));
