# mlp_gat averages like gcn at R = 0 and ignores the graph at a large R. In between it can beat both.
name: attention gain
data: {n: 500, p: 0.5, q: 0.42, kappa: 0.7}
models: [linear, gcn, mlp_gat]
sweep:
  models.mlp_gat.R: {start: 1e-1, stop: 1e4, steps: 6, scale: log}
trials: 10
