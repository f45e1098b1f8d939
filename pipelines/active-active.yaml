# Two data centres that both take writes, under the same topic names.
name: active-active
clusters:
  dc1: { bootstrap: "${DC1:-127.0.0.1:19092}" }
  dc2: { bootstrap: "${DC2:-127.0.0.1:29092}" }
replicate:
  between: [dc1, dc2]
  topics: [".*"]
  groups: [".*"]
