theme:
  dark: pom-nocturne
  light: pom-parchment
task:
  maxConcurrency: 8
compaction:
  strategy: snapcompact
defaultThinkingLevel: high
