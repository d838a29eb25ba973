# One GATv2 head learns to look a key up; one GAT head cannot.
kind: train
name: dictionary lookup
data: {source: dictionary_lookup, k: 6}
models: [gat, gatv2]
training: {epochs: 60}
keep: [weights]
trials: 1
