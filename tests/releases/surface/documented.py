"""The Python names that the docs and examples use, and those that a caller needs in order to use them.

Add a name when it is documented. Taking one out fails the test, as its lines go missing.
"""

_PROJECTING = "__init__ project forward coefficients backend"

# Each dotted path has the members that are promised. `__init__` says that users construct the class.
NAMES = {
    "gatlab.Client": "__init__ __enter__ __exit__ close run submit validate override job jobs presets preset "
    "workers datasets dataset delete_dataset upload_dataset upload_arrays upload_pyg",
    "gatlab.Job": "id status is_final spec record refresh wait cancel retry delete results iter_results "
    "attention edges frame weights figures figure save",
    "gatlab.Figure": "save _repr_png_",
    "gatlab.GatlabError": "",
    "gatlab.ApiError": "status faults",
    "gatlab.JobError": "job_id status",
    "gatlab.UnreachableError": "",
    "gatlab.UsageError": "",
    "gatlab.load_spec": "",
    "gatcore.__version__": "",
    "gatcore.run": "",
    "gatcore.Outcome": "spec results attention trials kept provenance",
    "gatcore.preset": "",
    "gatcore.PRESETS": "",
    "gatcore.SpecError": "faults",
    "gatcore.DatasetError": "faults",
    "gatcore.errors.SpecError": "",
    "gatcore.errors.DatasetError": "",
    "gatcore.errors.Fault": "pointer detail",
    "gatcore.limits.Limits": "__init__",
    "gatcore.datasets.read": "",
    "gatcore.datasets.load_named": "",
    "gatcore.datasets.Dataset": "node_ids graph directed features labels class_names splits facts",
    "gatcore.figures.list_figures": "",
    "gatcore.figures.render": "",
    # Layers and networks.
    "gatcore.nn.GraphLayer": f"{_PROJECTING} in_features width heads",
    "gatcore.nn.GCN": _PROJECTING,
    "gatcore.nn.GAT": _PROJECTING,
    "gatcore.nn.GATv2": _PROJECTING,
    "gatcore.nn.MLPGAT": _PROJECTING,
    "gatcore.nn.DotAttention": _PROJECTING,
    "gatcore.nn.LCAT": _PROJECTING,
    "gatcore.nn.Network": "__init__ forward layer_inputs layers",
    "gatcore.nn.Neighbourhoods": "from_edge_index nodes sizes edges",
    "gatcore.nn.SparseFeatures": "from_scipy shape",
    "gatcore.nn.Scores": "__init__ u v r",
    "gatcore.nn.Dropout": "__init__ rate seed",
    "gatcore.nn.attend": "",
    "gatcore.nn.load_network": "",
    "gatcore.nn.pack_network": "",
    "gatcore.training.batches.edge_index": "",
    "gatcore.training.tasks.scaled_features": "",
    # Plug-ins.
    "gatcore.ansatz.model.FixedModel": "prepare head_count graph_passes held_columns score_range needs check "
    "predict predict_threshold",
    "gatcore.ansatz.model.SignedModel": "sign sign_for",
    "gatcore.ansatz.model.Rule": "__init__ heads sign output metrics",
    "gatcore.ansatz.draws.Draw": "z y mean_norm csbm neighbourhood_sizes neighbourhood_means neighbour_sum",
    "gatcore.scores.Head": "__init__ score",
    "gatcore.scores.AdditiveScore": "__init__ u v r",
    "gatcore.scores.DotScore": "__init__ u v",
    "gatcore.scores.PairScore": "__init__ u v function",
    "gatcore.scores.Score": "",
    "gatcore.scores.LEAKY_SLOPE": "",
    "gatcore.rows.Prediction": "value kind source",
    "gatcore.specs.data.CsbmNoise": "source n p q sigma d labels",
    "gatcore.specs.data.Csbm": "kappa distance mean_norm",
    "gatcore.specs.section.DataSpec": "source",
    "gatcore.specs.section.FieldError": "__init__",
    # The steps of `gatcore.run`.
    "gatcore.plan.make_plan": "",
    "gatcore.plan.Plan": "load spec size trials baseline point",
    "gatcore.execute.run_trials": "",
    "gatcore.runtime.Runtime": "__init__ device backend threads load_dataset",
    "gatcore.aggregate.final_rows": "",
    "gatcore.aggregate.running_rows": "",
    "gatcore.aggregate.Tally": "__init__ add merge state",
}

_IMPORT_OPTIONS = "directed id_column label_column split_column feature_columns source_column target_column"
_LAYER_OPTIONS = "heads concat attention_dropout self_loops residual bias"

# Documented keywords that a signature hides behind `**options`.
FORWARDED_KEYWORDS = {
    "gatlab.Client.upload_dataset": _IMPORT_OPTIONS,
    "gatcore.datasets.read": _IMPORT_OPTIONS,
    "gatcore.nn.Network.__init__": "attention_dropout self_loops residual bias normalization share_weights "
    "score_width base",
    **{
        f"gatcore.nn.{layer}.__init__": _LAYER_OPTIONS
        for layer in ("GCN", "GAT", "GATv2", "MLPGAT", "DotAttention", "LCAT")
    },
}
