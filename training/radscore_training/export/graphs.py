"""A fitted predictor as ONNX."""

from radscore_training.fitting.fusion import Fusion
from radscore_training.fitting.signature import Signature
from radscore_training.graph import Graph


def signature_graph(signature: Signature) -> bytes:
    preparation, graph = signature.preparation, Graph()
    features = graph.matrix("features", len(preparation.features))
    scanner = graph.indices("scanner")
    if combat := preparation.combat:
        scales = graph.node("Gather", combat.scales, scanner)
        features = features * scales + graph.node("Gather", combat.shifts, scanner)
    rad_score = signature.scorer.graph(preparation.scaler.apply(features))
    probability = signature.calibration.apply(rad_score)
    return graph.finish("signature", rad_score=rad_score, probability=probability)


def fusion_graph(fusion: Fusion) -> bytes:
    graph = Graph()
    inputs = graph.matrix("inputs", len(fusion.scaler.means))
    scores = fusion.scorer.graph(fusion.scaler.apply(inputs))
    return graph.finish("fusion", probability=fusion.calibration.apply(scores))
