# A standby: dc2 gets a copy of dc1's topics, and consumer groups can resume there.
name: one-way
clusters:
  dc1: { bootstrap: "${DC1:-127.0.0.1:19092}" }
  dc2: { bootstrap: "${DC2:-127.0.0.1:29092}" }
replicate:
  from: dc1
  to: dc2
  topics: [".*"]
  exclude_topics: ["tmp-.*"]
  groups: [".*"]
  exclude_groups: ["console-consumer-.*"]
