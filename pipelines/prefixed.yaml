# MirrorMaker 2's default names: dc1's `orders` is `dc1.orders` on dc2, and the other way round.
name: prefixed
clusters:
  dc1: { bootstrap: "${DC1:-127.0.0.1:19092}" }
  dc2: { bootstrap: "${DC2:-127.0.0.1:29092}" }
replicate:
  between: [dc1, dc2]
  topics: [".*"]
  groups: [".*"]
  rename: "{source}.{topic}"
