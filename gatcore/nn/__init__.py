"""Graph attention as ordinary torch modules, on one fused operator."""

from gatcore.nn.features import SparseFeatures
from gatcore.nn.interface import Dropout, Scores
from gatcore.nn.layer import GraphLayer
from gatcore.nn.layers import GAT, GCN, LCAT, MLPGAT, DotAttention, GATv2
from gatcore.nn.neighbourhoods import Neighbourhoods
from gatcore.nn.network import Network
from gatcore.nn.operator import attend
from gatcore.nn.weights import load_network, pack_network

__all__ = [
    "GAT",
    "GCN",
    "LCAT",
    "MLPGAT",
    "DotAttention",
    "Dropout",
    "GATv2",
    "GraphLayer",
    "Neighbourhoods",
    "Network",
    "Scores",
    "SparseFeatures",
    "attend",
    "load_network",
    "pack_network",
]
