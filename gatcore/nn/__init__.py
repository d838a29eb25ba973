"""Graph attention as ordinary torch modules, on one fused operator."""

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Dropout, EdgeScores, GatedScores, Scores
from gatcore.kernels.operator import attend
from gatcore.nn.features import SparseFeatures
from gatcore.nn.layer import GraphLayer
from gatcore.nn.layers.dot import DotAttention
from gatcore.nn.layers.gat import GAT
from gatcore.nn.layers.gate import GATE
from gatcore.nn.layers.gatv2 import GATv2
from gatcore.nn.layers.gcn import GCN
from gatcore.nn.layers.lcat import LCAT
from gatcore.nn.layers.mlp_gat import MLPGAT
from gatcore.nn.layers.sage import SAGE
from gatcore.nn.network import Network
from gatcore.nn.weights import load_network, pack_network

__all__ = [
    "GAT",
    "GATE",
    "GCN",
    "LCAT",
    "MLPGAT",
    "SAGE",
    "DotAttention",
    "Dropout",
    "EdgeScores",
    "GATv2",
    "GatedScores",
    "GraphLayer",
    "Neighbourhoods",
    "Network",
    "Scores",
    "SparseFeatures",
    "attend",
    "load_network",
    "pack_network",
]
