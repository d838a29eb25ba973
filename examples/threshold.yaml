# The least signal at which each model classifies every node correctly.
kind: threshold
name: signal needed
data: {p: 0.5, q: 0.3}
models: [linear, gcn, mlp_gat]
sweep:
  data.n: [200, 400]
trials: 9
