# A mirror that leaves out large records, with the operator of drop_large.rs:
#   cargo run --example drop_large -- run pipelines/custom/drop-large.yaml
name: drop-large
clusters:
  dc1: { bootstrap: "${DC1:-127.0.0.1:19092}" }
  dc2: { bootstrap: "${DC2:-127.0.0.1:29092}" }
operators:
  read:   { kafka_source: { cluster: dc1, topics: ["events.*"] } }
  small:  { inputs: [read],  drop_large: { max_bytes: 1024 } }
  copy:   { inputs: [small], mirror: { cluster: dc2 } }
  save:   { inputs: [copy],  checkpoint: { cluster: dc2, every: 1s } }
  topics: { topic_sync: { from: dc1, to: dc2, topics: ["events.*"] } }
